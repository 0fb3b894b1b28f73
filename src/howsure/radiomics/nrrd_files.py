"""Reading NRRD files, as 3D Slicer and ITK write them, onto the same grids as NIfTI."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nrrd
import numpy as np

from howsure.errors import DAMAGED, InputError
from howsure.images.grids import Grid, check_size, convert_to_millimetres

# The signs that turn each space into RAS. Like ITK, take a space with no anatomy for LPS.
_TO_RAS = {
    "right-anterior-superior": (1, 1, 1),
    "ras": (1, 1, 1),
    "left-anterior-superior": (-1, 1, 1),
    "las": (-1, 1, 1),
}
_LPS_TO_RAS = (-1, -1, 1)


def read_grid(path: Path) -> Grid:
    """The grid of a 3-D image, from its header alone."""
    with _explained(path):
        header = nrrd.read_header(str(path))
        shape = tuple(int(n) for n in header["sizes"])
        size = " × ".join(map(str, shape))
        if len(shape) != 3:
            raise InputError(f"{path}: is {size}, but one 3-D volume is needed")
        check_size(path, shape)
        if "data file" in header or "datafile" in header:
            raise InputError(f"{path}: keeps its voxels in another file. Save it as one .nrrd")
        affine = np.eye(4)
        if "space directions" in header:
            affine[:3, :3] = np.transpose(header["space directions"])
        else:
            affine[:3, :3] = np.diag(header.get("spacings", np.zeros(3)))
        affine[:3, 3] = header.get("space origin", 0)
        affine[:3] *= np.reshape(_TO_RAS.get(header.get("space", "").lower(), _LPS_TO_RAS), (3, 1))
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise InputError(f"{path}: has no usable 'space directions', so its voxels have no size")
    unit, *other_units = set(header.get("space units") or header.get("units") or [""])
    if other_units:
        raise InputError(f"{path}: its axes have different length units; expected mm for all")
    return Grid(shape, convert_to_millimetres(path, affine, unit))


def read_volume(path: Path) -> tuple[np.ndarray, Grid]:
    grid = read_grid(path)
    with _explained(path):
        return nrrd.read(str(path))[0], grid


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, StopIteration, zlib.error, nrrd.NRRDError) as error:
        raise InputError(f"{path}: {DAMAGED} ({error})") from error
