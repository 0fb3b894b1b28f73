"""Making a subject's volumes small enough for a page: which slices, how finely, in how few bits."""

import math
import zlib
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

LEVELS = 15  # above zero, so that a value takes half a byte


def in_turn(places: np.ndarray, interest: np.ndarray, first: Sequence[int]) -> Iterator[int]:
    """Indices of the slices at `places`, in an order that can be cut short anywhere.

    After those in `first`, each is far from the ones before it, and has much to see. Slices of
    no interest are left out.
    """
    gap, weight = np.full(len(places), np.ptp(places) + 1.0), np.sqrt(interest)
    waiting = list(dict.fromkeys(first))
    while waiting or (gap * weight).any():
        index = waiting.pop(0) if waiting else int((gap * weight).argmax())
        gap = np.minimum(gap, np.abs(places - places[index]))
        yield index


def box_around(content: np.ndarray, margin: int = 3) -> tuple[slice, ...]:
    """The box (y, x) around all that is true in `content`, or the whole where nothing is."""
    ends = [np.flatnonzero(content.any(axis)) for axis in (1, 0)]
    return tuple(
        slice(max(0, int(line[0]) - margin), int(line[-1]) + margin + 1)
        if line.size
        else slice(None)
        for line in ends
    )


def averaged(planes: np.ndarray, block: Sequence[int]) -> np.ndarray:
    """Means of (..., y, x) over blocks of (y, x) pixels. The last blocks may be smaller."""
    if max(block) == 1:
        return planes
    flat = planes.reshape(-1, *planes.shape[-2:])
    means = np.array([Image.fromarray(plane).reduce((block[1], block[0])) for plane in flat])
    return means.reshape(*planes.shape[:-2], *means.shape[1:])


def rounded_up(peak: float) -> float:
    """To two digits, for the top of a colour scale."""
    if peak <= 0:
        return 1.0
    unit = 10.0 ** (math.floor(math.log10(peak)) - 1)
    return float(f"{math.ceil(peak / unit) * unit:.2g}")


def quantised(values: np.ndarray, top: float) -> np.ndarray:
    """The nearest of the levels 0 to LEVELS, of which the last stands for `top`."""
    return (values * np.float32(LEVELS / top) + np.float32(0.5)).astype(np.uint8)


def deflated(levels: np.ndarray) -> bytes:
    """Levels in C order, two to a byte with the first in the high half, in zlib's format."""
    flat = np.pad(levels.ravel(), (0, levels.size % 2))
    return zlib.compress(flat[::2] * 16 + flat[1::2], 7)


def greys(scan: np.ndarray, tissue: np.ndarray, lesion: np.ndarray, ct: bool) -> np.ndarray:
    """A scan as 0 to 255. CT gets a soft-tissue window, widened to hold most of the lesion."""
    if ct:
        low, high = np.percentile(scan[lesion], [10, 90]) if lesion.any() else (0, 0)
        low, high = min(low, -160), max(high, 240)
    else:
        low, high = np.percentile(scan[tissue], [0.5, 99.8]) if tissue.any() else (0, 1)
        low = min(low, 0)
    shades = np.clip((scan - low) / (high - low or 1), 0, 1) * tissue
    return np.rint(255 * shades).astype(np.uint8)
