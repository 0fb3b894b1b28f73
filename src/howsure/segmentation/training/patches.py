"""Training patches: cut at random from normalised subjects, and disguised as other scanners'."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from howsure.segmentation.foreground import bounding_box, find_foreground, normalise

LESION_SHARE = 0.6  # of patches that lie on a region; the rest lie anywhere
_CENTRES = 1000  # places kept for each region


class PatchSource:
    """One training subject. It waits on disk, so memory does not grow with the subjects."""

    def __init__(self, scans: np.ndarray, regions: np.ndarray, path: Path) -> None:
        raw = torch.from_numpy(scans)
        foreground = find_foreground(raw)
        box = bounding_box(foreground)
        inside, regions = foreground[box], np.ascontiguousarray(regions[:, *box])
        channels = [*normalise(raw[:, *box], inside), inside, *torch.from_numpy(regions)]
        volume = np.stack([channel.half().numpy() for channel in channels], -1)
        path.write_bytes(volume.data)
        self.path, self.shape = path, volume.shape
        self.side = max(regions.shape[1:])
        self.modalities = len(scans)
        self.centres = [
            np.transpose(
                np.unravel_index(p[np.linspace(0, len(p) - 1, _CENTRES).astype(int)], inside.shape)
            )
            for p in map(np.flatnonzero, regions)
            if len(p)
        ]

    def whole(self, device: torch.device) -> tuple[Tensor, Tensor]:
        """The scans and the regions inside the foreground's box, both (channel, x, y, z)."""
        stored = np.fromfile(self.path, np.float16).reshape(self.shape)
        volume = torch.from_numpy(stored).to(device).movedim(-1, 0)
        return volume[: self.modalities].float(), volume[self.modalities + 1 :].bool()

    def cut(self, patch: np.ndarray, mirror: bool, rng: np.random.Generator) -> None:
        """Fill a cube (x, y, z, channel) with scans, foreground and regions, slightly stretched.

        `mirror` allows flipped and swapped axes, which suits regions that have no side.
        """
        size, shape = len(patch), np.array(self.shape[:3])
        if self.centres and rng.random() < LESION_SHARE:
            centres = self.centres[rng.integers(len(self.centres))]
            centre = centres[rng.integers(_CENTRES)] + rng.uniform(-size, size, 3) / 3
        else:
            centre = rng.uniform(0, shape)
        steps = np.exp(rng.uniform(-0.2, 0.2) + rng.uniform(-0.1, 0.1, 3))
        axes = rng.permutation(3) if mirror else np.arange(3)
        steps *= rng.choice([-1, 1], 3) if mirror else 1
        lines = (centre[:, None] + steps[:, None] * (np.arange(size) - size / 2)).round()
        outside = ((lines < 0) | (lines >= shape[:, None]))[axes]
        strides = np.array([[shape[1] * shape[2]], [shape[2]], [1]])
        x, y, z = (lines.clip(0, shape[:, None] - 1).astype(int) * strides)[axes]
        voxels = np.memmap(self.path, np.float16, "r").reshape(-1, self.shape[3])
        voxels.take(x[:, None, None] + (y[:, None] + z), axis=0, out=patch, mode="clip")
        patch[outside[0]] = patch[:, outside[1]] = patch[:, :, outside[2]] = 0


def cut_batch(
    sources: list[PatchSource],
    count: int,
    size: int,
    mirror: bool,
    rng: np.random.Generator,
    pinned: bool = False,
) -> Tensor:
    """Patches (patch, x, y, z, channel) in 16 bits. A GPU fetches `pinned` ones while it works."""
    shape = (count, size, size, size, sources[0].shape[3])
    patches = torch.empty(shape, dtype=torch.float16, pin_memory=pinned)
    for patch in patches.numpy():
        sources[rng.integers(len(sources))].cut(patch, mirror, rng)
    return patches


def disguise_batch(
    patches: Tensor, modalities: int, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """Augmented scans and their regions, both (patch, channel, x, y, z), on the patches' device."""
    noise = torch.Generator(patches.device).manual_seed(int(rng.integers(2**63)))
    channels = torch.stack(patches.unbind(-1), 1).float()  # far faster than transposing
    scans, foreground, regions = channels.tensor_split([modalities, modalities + 1], dim=1)
    for own, inside in zip(scans, foreground, strict=True):
        for scan in own:
            torch.mul(_disguise(scan, rng, noise), inside[0], out=scan)
    return scans, regions


def _disguise(scan: Tensor, rng: np.random.Generator, noise: torch.Generator) -> Tensor:
    """One normalised scan (x, y, z) as another scanner and protocol might have shown it."""
    size = len(scan)
    if rng.random() < 0.25:  # thick slices
        axis = int(rng.integers(3))
        blur = _blur(size, max(2, round(size / rng.uniform(1.5, 5))), scan.device)
        scan = (scan.movedim(axis, -1) @ blur).movedim(-1, axis)
    if rng.random() < 0.5:  # bright tissue, such as enhancement, gains or loses contrast
        scan = scan.add((scan - rng.uniform(0, 1)).relu_(), alpha=rng.uniform(-0.4, 0.5))
    gain = _ramp(np.exp(rng.uniform(-0.35, 0.35)), 0.1, scan, rng)
    scan = _ramp(rng.uniform(-0.45, 0.45), 0.25, scan, rng).addcmul_(scan, gain)
    if rng.random() < 0.2:
        scan.add_(
            torch.empty_like(scan).uniform_(-0.5, 0.5, generator=noise), alpha=rng.uniform(0, 0.8)
        )
    return scan


@cache  # a GPU would have to stop for each new copy
def _blur(size: int, slices: int, device: torch.device) -> Tensor:
    """The matrix that averages a line of voxels into so many slices, and interpolates it back."""
    averaged = functional.interpolate(torch.eye(size)[None], slices, mode="area")
    return functional.interpolate(averaged, size, mode="linear")[0].to(device)


def _ramp(level: float, slope: float, like: Tensor, rng: np.random.Generator) -> Tensor:
    """A volume at `level` in its middle, and up to `slope` above or below it at each face."""
    line = torch.linspace(-1, 1, len(like), device=like.device)
    x, y, z = (line * s for s in rng.uniform(-slope, slope, 3).tolist())
    return (x[:, None, None] + y[:, None] + level) + z
