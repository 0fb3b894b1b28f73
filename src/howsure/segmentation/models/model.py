"""The one interface through which sampling sees a model, and its form for a plain network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from howsure.errors import InputError
from howsure.segmentation.foreground import crop, find_foreground, normalise
from howsure.segmentation.models.devices import CPU, release_memory
from howsure.segmentation.models.forward_pass import GuardedNetwork, select_logits
from howsure.segmentation.models.precision import is_float16_safe, use_precision
from howsure.segmentation.models.windows import AT_ONCE, choose_window, resized, slide
from howsure.segmentation.scans import View

AIR = -1024
OVERLAP = 0.25


@dataclass(frozen=True)
class Head:
    """How a network's logits become the probabilities of the study's regions."""

    channels: int
    """How many the network gives."""
    regions: tuple[tuple[int, ...], ...]
    """The channels whose probabilities add up to each region's."""
    activation: str = "sigmoid"
    """Or softmax, or none for a network that gives probabilities."""
    output_index: int | None = None
    """Which of the network's outputs holds the logits, if several are on the input's grid."""

    @classmethod
    def one_for_each(cls, regions: int) -> "Head":
        return cls(regions, tuple((channel,) for channel in range(regions)))

    def __call__(self, logits: Tensor) -> Tensor:
        """(channel, x, y, z), which is used up, to (region, x, y, z) in float32."""
        if len(logits) != self.channels:
            raise InputError(
                f"the network gives {len(logits)} channels, but {self.channels} are expected. "
                "Check segmentation.labels, model.activation and model.outputs"
            )
        each = logits.to(torch.float32, memory_format=torch.contiguous_format)
        if self.activation == "sigmoid":
            each.sigmoid_()
        elif self.activation == "softmax":  # in place: a CT's classes take gigabytes
            each.sub_(each.amax(0)).exp_().div_(each.sum(0))
        elif each.min() < -0.01 or each.max() > 1.01:
            raise InputError("model.activation is none, but the network gives no probabilities")
        if self.regions == Head.one_for_each(self.channels).regions and self.activation != "none":
            return each
        regions = each.new_zeros(len(self.regions), *each.shape[1:])
        for region, channels in zip(regions, self.regions, strict=True):
            for channel in channels:
                region += each[channel]
        return regions.clamp_(0, 1)


class Model(ABC):
    """Takes raw intensities, and gives probabilities on the same grid."""

    def __init__(
        self,
        members: Sequence[nn.Module],
        head: Head,
        dtype: torch.dtype,
        device: torch.device,
        ct: Sequence[int] = (),
    ) -> None:
        """`members` is one network, or an ensemble's. `dtype` is what convolutions compute in.

        `ct` are the input channels in Hounsfield units, where 0 is water and not background.
        """
        self.members = [net.to(device).eval().requires_grad_(False) for net in members]
        self._guarded = list(map(GuardedNetwork, self.members))
        self.head = head
        self.dtype = dtype
        self.ct = ct
        self.device = device
        self._channels_last = True

    def foreground(self, intensities: Tensor) -> Tensor:
        """The voxels (x, y, z) that `prepare` looks at. Perturbations carry this mask along."""
        if self.ct:
            return torch.ones_like(intensities[0], dtype=torch.bool)
        return find_foreground(intensities)

    @abstractmethod
    def prepare(self, view: View) -> Any:
        """The model's preprocessing. Dropout reuses the result, so `predict` must not change it."""

    @abstractmethod
    def predict(self, prepared: Any, member: int = 0) -> Tensor:
        """Probabilities (region, x, y, z) in float32, on the view's whole grid, in a new tensor."""

    def raw(self, view: View) -> Tensor:
        """A new tensor of whole scans, with 0 around the foreground, or air in a CT."""
        if view.foreground.numel() > AT_ONCE:
            release_memory()
        scans = view.intensities.new_zeros(len(view.intensities), *view.grid.shape)
        for channel, (scan, inside) in enumerate(zip(scans, view.intensities, strict=True)):
            if channel in self.ct:
                scan.fill_(inside.min().clamp(min=AIR))
            target = crop(scan, view.box)
            torch.where(view.foreground, inside, target, out=target)
        return scans

    def forward(self, batch: Tensor, member: int = 0) -> Tensor:
        """One member's logits for a batch of volumes or slices.

        A batch that is outside float16's safe range, or whose logits overflow, uses float32.
        """
        if self.dtype != torch.float16:
            return self._compute_logits(batch, member, self.dtype)
        if is_float16_safe(batch):
            logits = self._compute_logits(batch, member, torch.float16)
            if logits.sum(dtype=torch.float32).isfinite():
                return logits
        return self._compute_logits(batch, member, torch.float32)

    def _compute_logits(self, batch: Tensor, member: int, dtype: torch.dtype) -> Tensor:
        """Run the network in the fastest memory layout that it accepts."""
        fast = torch.channels_last_3d if batch.ndim == 5 else torch.channels_last
        layout = fast if self._channels_last else torch.contiguous_format
        with use_precision(self.device, dtype):
            try:
                output = self._guarded[member](batch.contiguous(memory_format=layout))
            except RuntimeError as error:  # Tensor.view can refuse channels-last tensors
                if not self._channels_last or "view size" not in str(error):
                    raise
                self._channels_last = False
                return self._compute_logits(batch, member, dtype)
        logits = select_logits(output, batch.shape[2:], self.head.output_index)
        if logits.untyped_storage().data_ptr() == batch.untyped_storage().data_ptr():
            return logits.clone()  # a view of the input, which the head would overwrite
        return logits


class Network(Model):
    """Any nn.Module that takes (1, modality, x, y, z) and gives logits on the same grid."""

    def __init__(
        self,
        members: Sequence[nn.Module],
        head: Head,
        dtype: torch.dtype = torch.float32,
        device: torch.device = CPU,
        *,
        pad_to: int = 16,
        preprocess: Callable[[Tensor], Tensor] | None = None,
        window: Sequence[int] | None = None,
        spacing: Sequence[float] | None = None,
        ct: Sequence[int] = (),
    ) -> None:
        """`preprocess` maps whole raw scans to the network's input, on the same grid.

        Without it, each scan is z-scored inside the foreground. The result is resampled to
        `spacing`. The network slides over it in a `window`, which large scans get by themselves.
        """
        super().__init__(members, head, dtype, device, ct)
        self.pad_to = pad_to
        self.preprocess = preprocess
        self.window = window
        self.spacing = spacing

    def prepare(self, view: View) -> tuple[Tensor, tuple[int, ...], tuple[int, ...]]:
        """The padded batch, its shape before padding, and the scan's shape."""
        scans, box = self._preprocessed(view)
        shape = view.grid.shape
        if self.spacing:
            sides = np.multiply(shape, view.grid.spacing / self.spacing).round().clip(min=1)
            if sides.prod() > 64 * AT_ONCE:
                raise InputError(f"model.spacing {self.spacing} gives {sides.prod():.2g} voxels")
            whole = scans if scans.shape[1:] == shape else view.pasted(scans)
            shape = tuple(int(n) for n in sides)
            scans, box = resized(whole, shape), tuple(slice(0, n) for n in shape)
        padded = shape if self.window else [n + -n % self.pad_to for n in shape]
        batch = scans.new_zeros(1, *padded, len(scans), dtype=torch.float32).movedim(-1, 1)
        for channel in self.ct:
            batch[0, channel] = scans[channel].min()
        crop(batch[0], box).copy_(scans)
        return batch, shape, view.grid.shape

    def predict(
        self, prepared: tuple[Tensor, tuple[int, ...], tuple[int, ...]], member: int = 0
    ) -> Tensor:
        batch, (x, y, z), shape = prepared
        channel_count = max(batch.shape[1], self.head.channels)
        window = self.window or choose_window(batch.shape[2:], channel_count, self.pad_to)
        if not window:
            return resized(self.head(self.forward(batch, member)[0, :, :x, :y, :z]), shape)
        # Regions are blended, not logits, so that memory does not grow with the classes.
        regions = slide(lambda b: self.head(self.forward(b, member)[0]), batch, window, OVERLAP)
        return resized(regions[:, :x, :y, :z].clamp_(max=1), shape)

    def _preprocessed(self, view: View) -> tuple[Tensor, tuple[slice, ...]]:
        """The network's input, and the box that it fills. It is 0 elsewhere."""
        if not (self.preprocess or self.ct):
            return normalise(view.intensities, view.foreground), view.box
        raw = self.raw(view)
        scans = self.preprocess(raw) if self.preprocess else normalise(raw, self.foreground(raw))
        if scans.shape[1:] != view.grid.shape:
            raise InputError(
                f"model.preprocess turned a tensor {tuple(raw.shape)} into {tuple(scans.shape)}, "
                "but must keep the grid. To resample, set model.spacing"
            )
        return scans, tuple(slice(0, n) for n in view.grid.shape)
