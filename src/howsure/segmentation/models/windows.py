"""Running a network over a volume that it cannot take at once, and changing a volume's size."""

import math
from collections.abc import Callable, Sequence
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from howsure.segmentation.models.devices import release_memory

# A network takes up to this many voxels at once: 256³, or nearly twice a BraTS scan. The limit is
# fixed, because results must not depend on how much memory happens to be free.
AT_ONCE = 2**24
# Of voxels × channels in a network's input or output. CUDA kernels with 32-bit indices fail at
# twice this.
MAX_ELEMENTS = 2**30
WINDOW = 192


def choose_window(shape: Sequence[int], channel_count: int, multiple: int) -> list[int] | None:
    """A window whose sides are multiples of `multiple`, or None if one pass can take `shape`."""
    max_voxels = min(AT_ONCE, MAX_ELEMENTS // channel_count)
    if math.prod(shape) <= max_voxels:
        return None
    for side in range(WINDOW + -WINDOW % multiple, 0, -multiple):
        window = [min(length, side) for length in shape]
        if math.prod(window) * channel_count <= MAX_ELEMENTS:
            break
    return window


def slide(
    forward: Callable[[Tensor], Tensor], batch: Tensor, window: Sequence[int], overlap: float
) -> Tensor:
    """What `forward` gives (channel, x, y, z) for a batch of one, blended from even windows.

    As in nnU-Net, a volume smaller than the window is centred in zeros, and a window's voxels are
    weighted by a Gaussian whose deviation is an eighth of its side.
    """
    shape = batch.shape[2:]
    spare = [max(0, side - n) for side, n in zip(window, shape, strict=True)]
    if any(spare):
        batch = functional.pad(batch, [p for n in spare[::-1] for p in (n // 2, n - n // 2)])
    axes = [_stops(n, w, overlap, batch) for n, w in zip(batch.shape[2:], window, strict=True)]
    total, large = None, shape.numel() > AT_ONCE
    if large:
        release_memory()
    for (x, along_x), (y, along_y), (z, along_z) in product(*axes):
        part = forward(batch[..., x, y, z])
        if total is None:
            total = batch.new_zeros(len(part), *batch.shape[2:], dtype=torch.float32)
        total[:, x, y, z].addcmul_(part, along_x[:, None, None] * (along_y[:, None] * along_z))
    assert total is not None
    if large:
        release_memory()
    return total[:, *(slice(n // 2, n // 2 + side) for n, side in zip(spare, shape, strict=True))]


def _stops(length: int, side: int, overlap: float, like: Tensor) -> list[tuple[slice, Tensor]]:
    """Each window's place along one axis, and its weights. At every voxel they add up to 1."""
    steps = math.ceil((length - side) / max(1, side * (1 - overlap)))
    starts = [round((length - side) / max(1, steps) * step) for step in range(steps + 1)]
    places = [slice(start, start + side) for start in starts]
    bell = (
        ((torch.arange(side, device=like.device) - side // 2) * (8 / side)).square().div(-2).exp()
    )
    total = bell.new_zeros(length)
    for place in places:
        total[place] += bell
    return [(place, bell / total[place]) for place in places]


def resized(volumes: Tensor, shape: Sequence[int], mode: str = "trilinear") -> Tensor:
    """(channel, x, y, z) with another number of voxels in the same field of view."""
    if tuple(shape) == volumes.shape[1:]:
        return volumes
    chunks = volumes.split(max(1, MAX_ELEMENTS // max(math.prod(shape), volumes[0].numel())))
    results = [functional.interpolate(c[None].float(), tuple(shape), mode=mode)[0] for c in chunks]
    return torch.cat(results) if len(results) > 1 else results[0]
