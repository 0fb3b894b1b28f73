"""Training a network on patches, resumably."""

import io
import math
import threading
import zipfile
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.parameter import is_lazy

from howsure.errors import InputError
from howsure.files import StrPath, atomic
from howsure.segmentation.models.devices import fast_dtype
from howsure.segmentation.models.precision import use_precision, use_reproducible_kernels
from howsure.segmentation.training.loss import loss_of
from howsure.segmentation.training.patches import PatchSource, cut_batch, disguise_batch
from howsure.segmentation.training.team import Team, Total, can_split, single_threads

LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.05
CHECKPOINTS = 20
# Of a batch on a CPU, and so the most cores that the network uses. Four are a third slower on two.
PARTS = 2

History = list[dict[str, float]]
Batch = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    patch: int
    """The side of a patch, in voxels."""
    mixed: bool = True
    """Whether convolutions compute in 16 bits, where the device can."""

    @classmethod
    def enough_for(cls, subjects: int, side: int, device: torch.device) -> "Schedule":
        """For subjects of at most `side` voxels across. Shorter on a CPU that lacks bfloat16."""
        if side <= 64:
            return cls(500, batch=8, patch=32)
        if device.type == "cuda":
            return cls(max(7000, min(100 * subjects, 30_000)), batch=4, patch=96)
        least = 4000 if fast_dtype(device) == torch.float32 else 7000
        return cls(max(least, min(200 * subjects, 30_000)), batch=4, patch=64)

    def fitted(self, steps: int | None, stride: int, device: torch.device) -> "Schedule":
        """For a network that shrinks each side by `stride`, and the user's number of steps."""
        patch = self.patch + -self.patch % stride
        # oneDNN's bfloat16 gradients are garbage for a convolution over 2 × 2 × 2 voxels.
        mixed = device.type == "cuda" or patch >= 4 * stride
        return Schedule(steps or self.steps, self.batch, patch, mixed)

    def rate(self, step: int) -> float:
        """A short warm-up, then half a cosine down to 0."""
        warmth = min(1, (step + 1) / (0.03 * self.steps))
        return LEARNING_RATE * warmth * (1 + math.cos(math.pi * step / self.steps)) / 2


def validation_dice(
    net: nn.Module, sources: list[PatchSource], pad_to: int, cores: int = 1
) -> list[float]:
    """Each region's Dice, averaged over whole subjects. Two empty masks agree fully."""
    device = next(net.parameters()).device

    @torch.no_grad()
    def score(source: PatchSource) -> Tensor:
        scans, truth = source.whole(device)
        _, x, y, z = scans.shape
        padded = functional.pad(scans, (0, -z % pad_to, 0, -y % pad_to, 0, -x % pad_to))
        mask = _logits(net, padded[None])[0, :, :x, :y, :z] > 0
        overlap, predicted, true = (m.sum((1, 2, 3)) for m in (mask & truth, mask, truth))
        return (2 * overlap / (predicted + true)).nan_to_num(1)

    with single_threads(min(cores, 4) if device.type == "cpu" else 1) as pool:
        return torch.stack(list(pool.map(score, sources))).mean(0).tolist()


def _logits(net: nn.Module, scans: Tensor, mixed: bool = True) -> Tensor:
    dtype = fast_dtype(scans.device) if mixed else torch.float32
    with use_precision(scans.device, dtype):
        logits = net(scans.contiguous(memory_format=torch.channels_last_3d))
    logits = logits[0] if isinstance(logits, list | tuple) else logits
    return logits.to(torch.float32, memory_format=torch.contiguous_format)


def channels_last(net: nn.Module) -> nn.Module:
    """Store the kernels as convolutions want them, or each step turns them there and back."""
    for layer in net.modules():
        if isinstance(layer, nn.Conv3d | nn.ConvTranspose3d) and not is_lazy(layer.weight):
            layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last_3d)
    return net


def steps(
    net: nn.Module,
    sources: list[PatchSource],
    schedule: Schedule,
    scale: Callable[[Tensor], Tensor] = lambda loss: loss,
    *,
    mirror: bool,
    seed: int,
    cores: int,
    first: int = 0,
) -> Generator[Tensor, None, None]:
    """Set the gradients of `net` for each step from `first` on, and yield the step's loss."""
    device, modalities = next(net.parameters()).device, sources[0].modalities
    on_cpu = device.type == "cpu"
    permits = threading.Semaphore(cores + (not on_cpu))

    def load(step: int, part: int, count: int) -> Callable[[], Batch]:
        """Beside a GPU, the cores only cut the patches."""
        rng = np.random.default_rng([seed, step, part, 1])
        with permits:
            patches = cut_batch(sources, count, schedule.patch, mirror, rng, pinned=not on_cpu)
            if on_cpu:
                batch = disguise_batch(patches, modalities, rng)
                return lambda: batch
        return lambda: disguise_batch(patches.to(device, non_blocking=True), modalities, rng)

    def trial(net: nn.Module) -> Tensor:
        return _logits(net, load(0, 0, 2)()[0], schedule.mixed).sum()

    parts = math.gcd(schedule.batch, PARTS) if on_cpu and can_split(net, trial) else 1
    coming: deque[Future[Callable[[], Batch]]] = deque()
    batches: list[Callable[[], Batch]] = []
    losses: dict[int, Tensor] = {}

    def loss(part: int, net: nn.Module, total: Total) -> Tensor:
        scans, truth = batches[part]()
        value = loss_of(_logits(net.train(), scans, schedule.mixed), truth, total, parts)
        losses[part] = value.detach()
        return scale(value)

    with (
        single_threads(cores) as loaders,
        single_threads(parts) as pool,
        closing(Team(net, parts, pool, permits)) as team,
    ):
        asked = first
        for step in range(first, schedule.steps):
            while asked < schedule.steps and len(coming) < parts + max(parts, cores):
                coming += [
                    loaders.submit(load, asked, p, schedule.batch // parts) for p in range(parts)
                ]
                asked += 1
            batches[:] = [coming.popleft().result() for _ in range(parts)]
            team.backward(loss, [seed, step])
            yield torch.stack([losses[part] for part in range(parts)]).sum()


@use_reproducible_kernels()
def train(
    net: nn.Module,
    sources: list[PatchSource],
    schedule: Schedule,
    validate: Callable[[nn.Module], dict[str, float]],
    *,
    mirror: bool,
    seed: int,
    checkpoint: Path,
    cores: int = 1,
    tell: Callable[[int], None] = lambda step: None,
) -> History:
    """Train `net` in place, on its device. Returns the loss and `validate`'s scores over time.

    Each step's random numbers depend on the seed and the step alone, so a run that resumes from
    `checkpoint` ends with the weights of an unbroken one, on any number of `cores`.
    """
    device = next(channels_last(net).parameters()).device
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    scaler = torch.amp.GradScaler(device.type, enabled=fast_dtype(device) == torch.float16)
    parts: dict[str, nn.Module | torch.optim.Optimizer | torch.amp.GradScaler]
    parts = {"net": net, "optimiser": optimiser, "scaler": scaler}
    history: History = []
    if saved := _read_checkpoint(checkpoint, device):
        history = saved["history"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    done = int(history[-1]["step"]) if history else 0
    stride = max(50, math.ceil(schedule.steps / CHECKPOINTS))
    losses = []
    taken = steps(
        net, sources, schedule, scaler.scale, mirror=mirror, seed=seed, cores=cores, first=done
    )
    with closing(taken):
        for step, step_loss in enumerate(taken, done + 1):
            optimiser.param_groups[0]["lr"] = schedule.rate(step - 1)
            scaler.step(optimiser)
            scaler.update()
            losses.append(step_loss)
            tell(step)
            if step % stride and step < schedule.steps:
                continue
            loss, losses = float(torch.stack(losses).mean()), []
            if not math.isfinite(loss):
                raise InputError(f"training: the loss became {loss} by step {step}")
            history.append({"step": step, "loss": loss, **validate(net.eval())})
            state = {name: part.state_dict() for name, part in parts.items()}
            save({**state, "history": history}, checkpoint)
    return history


def save(state: dict[str, Any], path: StrPath) -> None:
    """Through memory, since torch reports a full disk as an error of its own."""
    content = io.BytesIO()
    torch.save(state, content)
    with atomic(path) as partial:
        partial.write_bytes(content.getbuffer())


def _read_checkpoint(path: Path, device: torch.device) -> dict[str, Any] | None:
    """One that a power cut has left empty or short counts as none."""
    if zipfile.is_zipfile(path):
        return dict(torch.load(path, map_location=device, weights_only=True))
    return None
