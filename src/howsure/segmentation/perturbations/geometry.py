"""Moving a scan, and moving a prediction back. Matrices are 4 × 4 and act on voxel indices."""

import numpy as np
import torch
from nibabel.affines import apply_affine, from_matvec
from torch import Tensor

from howsure.images.grids import Grid
from howsure.segmentation.atlas import Atlas
from howsure.segmentation.foreground import Box
from howsure.segmentation.scans import Scan, View
from howsure.segmentation.slabs import for_each, slabs


def affine_matrix(
    grid: Grid, scales: np.ndarray, degrees: np.ndarray, translation: np.ndarray
) -> np.ndarray:
    """TorchIO 1.2's affine: a point p goes to c + S(R(p − c) + t).

    In RAS millimetres, with R = Rz·Rx·Ry and c the centre of the grid.
    """
    rx, ry, rz = (_rotation(axis, np.radians(angle)) for axis, angle in enumerate(degrees))
    linear = np.diag(scales) @ rz @ rx @ ry
    centre = apply_affine(grid.affine, (np.array(grid.shape) - 1) / 2)
    world = from_matvec(linear, centre - linear @ centre + scales * translation)
    return np.linalg.inv(grid.affine) @ world @ grid.affine


def flip_matrix(grid: Grid, flipped: np.ndarray) -> np.ndarray:
    """Reverse the array's axes for which `flipped` is true."""
    return from_matvec(np.diag(1.0 - 2 * flipped), flipped * (np.array(grid.shape) - 1))


def _rotation(axis: int, angle: float) -> np.ndarray:
    i, j = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[i, i] = matrix[j, j] = np.cos(angle)
    matrix[i, j], matrix[j, i] = -np.sin(angle), np.sin(angle)
    return matrix


def view_of(scan: Scan, move: np.ndarray | None = None, whole_axes: tuple[int, ...] = ()) -> View:
    """The scan after `move`, in the least box that holds its foreground and spans `whole_axes`.

    Intensities are interpolated linearly, with each channel's minimum where the scan has no data.
    The foreground is carried along by nearest neighbour.
    """
    shape = np.array(scan.grid.shape)
    outline, reach = scan.outline, np.zeros(3)
    if move is not None:
        outline, reach = apply_affine(move, outline), np.abs(move[:3, :3]).sum(1) / 2
    start = np.floor(outline.min(0) - reach).clip(0, shape - 1)
    stop = np.ceil(outline.max(0) + reach + 1).clip(start + 1, shape)
    box = tuple(
        slice(0, int(n)) if axis in whole_axes else slice(int(start[axis]), int(stop[axis]))
        for axis, n in enumerate(shape)
    )
    if move is None:
        return View(scan.intensities[:, *box], scan.foreground[box], box, scan.grid)
    sides = [part.stop - part.start for part in box]
    moved = scan.intensities.new_empty(len(scan.intensities), *sides)
    carried, back, least = scan.foreground.new_empty(sides), np.linalg.inv(move), scan.minimum
    atlas = Atlas(scan.intensities)

    def fill(slab: Box) -> None:
        here = slice(slab[0].start - box[0].start, slab[0].stop - box[0].start)
        places, inside = _places(back, slab, atlas)
        torch.lerp(least, atlas.at(places), inside, out=moved[:, here])
        carried[here] = _nearest(scan.foreground, places) & inside.bool()

    for_each(fill, slabs(box, scan.slab), moved.device)
    return View(moved, carried, box, scan.grid)


def move_back(prediction: Atlas, move: np.ndarray, box: Box) -> tuple[Tensor, Tensor]:
    """Undo `move` on a prediction (region, x, y, z), for the voxels of `box`.

    Also gives 1 for those voxels that stayed in view, and 0 for the others, which have none.
    """
    places, inside = _places(move, box, prediction)
    return prediction.at(places), inside


def _places(matrix: np.ndarray, box: Box, source: Atlas) -> tuple[Tensor, Tensor]:
    """Where `matrix` sends each voxel of `box` (3, x, y, z), and 1 if that is inside `source`.

    A place beyond the outermost voxels' centres is drawn back to them.
    """
    x, y, z = (np.outer(matrix[:3, i], np.arange(s.start, s.stop)) for i, s in enumerate(box))
    planes, lines = (
        torch.from_numpy(part.astype(np.float32)).to(source.device, non_blocking=True)
        for part in (x + matrix[:3, 3:], y[:, :, None] + z[:, None])
    )
    wanted = planes[:, :, None, None] + lines[:, None]
    places = torch.empty_like(wanted)
    for axis, side in enumerate(source.shape):
        torch.clamp(wanted[axis], 0, side - 1, out=places[axis])
    return places, wanted.sub_(places).abs_().amax(0).le_(0.5)


def _nearest(volume: Tensor, places: Tensor) -> Tensor:
    x, y, z = (places + 0.5).int()
    _, ny, nz = volume.shape
    index = z.add_(y.add_(x, alpha=ny), alpha=nz)
    return volume.reshape(-1).index_select(0, index.view(-1)).view_as(index)
