"""Other contours that one might have drawn, made by moving a mask's surface a little."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

REACH = 3  # no point moves further than this many standard deviations
WIDTH = 12.0  # mm. The local parts of shifts d apart correlate as exp(-d² / 4 WIDTH²)
THICK = 2  # slices are thick when they are more than this many pixels apart


class Perturbation(NamedTuple):
    contours: int
    mm: float = 1.0
    """The standard deviation of the surface's shift."""
    seed: int = 0

    @property
    def reach(self) -> float:
        return REACH * self.mm


def perturbed(mask: np.ndarray, spacing: np.ndarray, how: Perturbation) -> Iterator[np.ndarray]:
    """Masks whose surface is shifted along its normal, outward as often as inward.

    Half of the shift's variance is shared by the whole surface, as when one draws generously or
    tightly. Half varies smoothly from place to place. The draws depend on the seed and the mask
    alone, so a lesion gets the same contours under any name and in any table.
    """
    # Thick slices are outlined one by one, and a shift across them would cut steps in the surface.
    depth = signed_distance(mask, np.where(spacing > THICK * spacing.min(), 1e3, spacing))
    rng = np.random.default_rng([how.seed, zlib.crc32(np.packbits(mask).tobytes())])
    bases = [_bumps(np.arange(n) * step) for n, step in zip(mask.shape, spacing, strict=True)]
    for _ in range(how.contours):
        field = rng.standard_normal([len(basis) for basis in bases], np.float32)
        for basis in bases:
            field = np.tensordot(field, basis, (0, 0))
        shift = (field + rng.standard_normal()) * (how.mm / 2**0.5)
        yield depth < shift.clip(-how.reach, how.reach)


def signed_distance(mask: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Millimetres from each voxel's centre to the mask's surface; negative inside.

    The surface is the face of the nearest voxel on the other side, not its centre. Where a lesion
    is cut off by the array's edge, it has no surface.
    """
    from scipy.ndimage import distance_transform_edt

    distance = np.full(mask.shape, -np.inf, np.float32)
    for side, sign in ((mask, -1), (~mask, 1)) if not mask.all() else ():
        nearest = distance_transform_edt(side, spacing, return_distances=False, return_indices=True)
        squares = sum(
            (((np.abs(there[side] - here) - 0.5).clip(0) * step) ** 2)
            for there, here, step in zip(nearest, np.nonzero(side), spacing, strict=True)
        )
        distance[side] = sign * np.sqrt(squares)
    return distance


def _bumps(places: np.ndarray) -> np.ndarray:
    """Gaussians (bump, place), scaled so that a sum with standard normal weights has variance 1."""
    centres = np.arange(-2 * WIDTH, places[-1] + 3 * WIDTH, WIDTH)
    bumps = np.exp(-0.5 * ((places - centres[:, None]) / WIDTH) ** 2)
    return (bumps / np.linalg.norm(bumps, axis=0)).astype(np.float32)
