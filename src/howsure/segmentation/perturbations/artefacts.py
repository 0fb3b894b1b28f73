"""Changes to a scan's raw intensities. Each is one draw, shared by a subject's modalities."""

from dataclasses import dataclass
from itertools import product
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from howsure.segmentation.foreground import Box
from howsure.segmentation.scans import View
from howsure.segmentation.slabs import VOXELS, for_each, slabs


class Artefact(Protocol):
    @property
    def whole_axes(self) -> tuple[int, ...]:
        """The axes along which a voxel depends on the whole line, background included."""

    def __call__(self, view: View) -> Tensor:
        """New intensities for the view's box. The view's own are left as they are."""


@dataclass(frozen=True)
class Ghosting:
    """TorchIO 1.2's ghosting.

    Planes 0, n, 2n, ... of the centred spectrum along `axis`, except the centre, are multiplied
    by 1 − intensity, and the real part is kept. That acts on each line alone, so one axis is
    transformed and not three.
    """

    num_ghosts: int
    intensity: float
    axis: int

    @property
    def whole_axes(self) -> tuple[int, ...]:
        return (self.axis,)

    def __call__(self, view: View) -> Tensor:
        n = view.grid.shape[self.axis]
        kept = np.ones(n)
        kept[:: self.num_ghosts] -= self.intensity
        kept[n // 2] = 1
        # Keeping the real part averages each frequency's factor with that of its opposite.
        factors = np.fft.rfft(np.fft.ifft(np.fft.ifftshift(kept)).real).real
        gains = torch.from_numpy(factors).to(view.intensities)
        ghosted = torch.empty_like(view.intensities, memory_format=torch.contiguous_format)
        source, target = (v.movedim(self.axis + 1, -1) for v in (view.intensities, ghosted))

        def fill(slab: Box) -> None:
            spectrum = torch.fft.rfft(source[:, *slab]).mul_(gains)
            target[:, *slab] = torch.fft.irfft(spectrum, n)

        lines = tuple(slice(0, side) for side in source.shape[1:])
        for_each(fill, slabs(lines, VOXELS[ghosted.device.type] // len(source)), ghosted.device)
        return ghosted


@dataclass(frozen=True, eq=False)
class BiasField:
    """TorchIO 1.2's bias field: times exp(Σ c·xⁱ·yʲ·zᵏ) for i + j + k ≤ order.

    x, y and z run from −1 to 1 along the grid's axes.
    """

    coefficients: np.ndarray
    order: int
    whole_axes = ()

    @staticmethod
    def powers(order: int) -> list[tuple[int, ...]]:
        """(i, j, k) for each coefficient, in TorchIO's order."""
        return [ijk for ijk in product(range(order + 1), repeat=3) if sum(ijk) <= order]

    def __call__(self, view: View) -> Tensor:
        cube = np.zeros((self.order + 1,) * 3)
        cube[*np.transpose(self.powers(self.order))] = self.coefficients
        x, y, z = (
            np.vander(np.linspace(-1, 1, n)[part] * (n > 1), self.order + 1, increasing=True)
            for n, part in zip(view.grid.shape, view.box, strict=True)
        )
        plane = np.einsum("xi,yik->xyk", x, np.einsum("yj,ijk->yik", y, cube))
        across, along = (torch.from_numpy(part).to(view.intensities) for part in (plane, z.T))
        return view.intensities * (across @ along).exp_()


@dataclass(frozen=True)
class Gamma:
    """Raise each modality's foreground to the power `gamma`, keeping the ends of its range.

    The range runs to the highest intensity from 0, or from the lowest if that is negative. On MRI
    this is TorchIO's gamma times a constant; on CT, Hounsfield units stay in their range.
    """

    gamma: float
    whole_axes = ()

    def __call__(self, view: View) -> Tensor:
        inside = view.intensities * view.foreground
        low = inside.amin((1, 2, 3), keepdim=True).clamp(max=0)
        span = (inside.amax((1, 2, 3), keepdim=True).clamp(min=0) - low).clamp(min=1e-30)
        raised = inside.sub_(low).div_(span).pow_(self.gamma).mul_(span).add_(low)
        return torch.where(view.foreground, raised, view.intensities)


@dataclass(frozen=True)
class Noise:
    """Gaussian noise in the foreground, independent for each voxel and modality.

    Scanners' units are arbitrary, so `std` is a share of each modality's own standard deviation.
    The numbers are NumPy's, which are the same on every device.
    """

    std: float
    seed: int
    whole_axes = ()

    def __call__(self, view: View) -> Tensor:
        rng, noisy = np.random.default_rng(self.seed), view.intensities.clone()
        for modality in noisy if view.foreground.any() else ():
            inside = modality[view.foreground]
            noise = torch.from_numpy(rng.standard_normal(len(inside), np.float32)).to(inside)
            inside.add_(noise, alpha=self.std * float(inside.double().std(correction=0)))
            modality.masked_scatter_(view.foreground, inside)
        return noisy
