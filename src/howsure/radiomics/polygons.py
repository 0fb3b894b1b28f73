"""Turning contours drawn on slices into a mask."""

import numpy as np
from skimage.measure import grid_points_in_poly

from howsure.errors import InputError
from howsure.images.grids import Grid

_OFF_SLICE = 0.2  # of a slice's spacing; planning systems round coordinates
_OFF_EDGE = 0.6  # of a voxel, from the outermost centre; a contour may follow the image's edge


def fill_contours(contours: list[np.ndarray], grid: Grid, xor: bool = False) -> np.ndarray:
    """The voxels whose centres lie within the contours, or on one.

    Each contour is n × 3, in DICOM's LPS millimetres. A contour within another is a hole, and
    contours that cross are united. With `xor`, every overlap is a hole.
    """
    to_index = np.linalg.inv(grid.affine) * (-1, -1, 1, 1)
    # Binary fractions are exact, so a centre on a contour is on it in any orientation.
    outlines = [np.rint((c @ to_index[:3, :3].T + to_index[:3, 3]) * 256) / 256 for c in contours]
    across = int(np.argmin(sum(np.ptp(outline, axis=0) for outline in outlines)))
    by_slice: dict[int, list[np.ndarray]] = {}
    for contour, outline in zip(contours, outlines, strict=True):
        index = _slice_of(contour, outline, across, grid)
        by_slice.setdefault(index, []).append(np.delete(outline, across, axis=1))
    alone = sum(i - 1 not in by_slice and i + 1 not in by_slice for i in by_slice)
    if len(by_slice) > 1 and 2 * alone > len(by_slice):
        raise InputError("its contours skip slices. Interpolate them, then export them again")

    mask = np.zeros(grid.shape, bool, order="F")
    for index, polygons in by_slice.items():
        _fill_slice(np.moveaxis(mask, across, 0)[index], polygons, xor)
    return mask


def _slice_of(contour: np.ndarray, outline: np.ndarray, across: int, grid: Grid) -> int:
    axis = np.abs(grid.affine[:3, across]).argmax()
    where = f"the contour at {'xyz'[axis]} = {contour[:, axis].mean():g} mm"
    beyond = np.maximum(-outline, outline - grid.shape + 1).max(axis=0)
    if not (beyond <= _OFF_EDGE).all() or beyond[across] > _OFF_SLICE:
        distance = (beyond * grid.spacing).max()
        raise InputError(f"{where} lies outside the image, by {distance:.3g} mm")
    index = round(outline[:, across].mean())
    miss = np.abs(outline[:, across] - index).max()
    if miss > _OFF_SLICE:
        distance = miss * grid.spacing[across]
        raise InputError(f"{where} lies on no slice of the image: it is {distance:.3g} mm off")
    return index


def _fill_slice(plane: np.ndarray, polygons: list[np.ndarray], xor: bool) -> None:
    on_line = np.zeros_like(plane)
    interiors: dict[bytes, np.ndarray] = {}  # a contour stored twice counts once
    for polygon in polygons:
        low = np.ceil(polygon.min(axis=0)).astype(int)
        box = tuple(map(slice, low, np.floor(polygon.max(axis=0)).astype(int) + 1))
        # 0 is outside, 1 inside, 2 on a corner and 3 on an edge.
        places = grid_points_in_poly(plane[box].shape, polygon - low, binarize=False)
        voxels = np.ravel_multi_index(tuple((np.argwhere(places == 1) + low).T), plane.shape)
        interiors[voxels.tobytes()] = voxels
        on_line[box] |= places > 1
    # In order of size, a contour whose voxels are all filled already is a hole.
    for voxels in sorted(interiors.values(), key=len, reverse=True):
        covered = plane.flat[voxels]
        plane.flat[voxels] = ~covered if xor or covered.all() else True
    plane |= on_line
