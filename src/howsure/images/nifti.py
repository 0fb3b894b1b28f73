"""Reading NIfTI files, with errors that name the file and the cause."""

import math
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import nibabel as nib
import numpy as np
from isal import igzip
from isal.igzip_lib import IsalError
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import ImageFileError
from nibabel.nifti1 import unit_codes
from nibabel.spatialimages import HeaderDataError

from howsure.errors import DAMAGED, DamagedFileError, InputError
from howsure.files import StrPath
from howsure.images.grids import Grid, check_size, convert_to_millimetres

_MAX_GZIP_RATIO = 1032  # the most that deflate can compress
_GEOMETRY_FIELDS = (
    *("qform_code", "quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
    *("sform_code", "srow_x", "srow_y", "srow_z"),
)
_FAULTS: tuple[Any, ...] = (
    OSError,
    EOFError,
    ValueError,
    IsalError,
    zlib.error,
    ImageFileError,
    HeaderDataError,
)


def read_grid(path: StrPath, volumes: int = 1) -> Grid:
    """The grid of an image that must hold so many 3-D volumes, from its header alone."""
    with _explained(path):
        return _grid(_header(path), path, volumes)


def read_volume(path: StrPath, volumes: int = 1) -> tuple[np.ndarray, Grid]:
    """An image's voxels, scaled as its header says, and its grid. Several volumes are 4-D."""
    with _explained(path):
        image = _header(path)
        grid = _grid(image, path, volumes)
        content = Path(path).read_bytes()
        if _is_gzipped(path):
            content = igzip.decompress(content)
        stored = cast(ArrayProxy, type(image).from_bytes(content).dataobj)
        voxels = np.asarray(stored)
    if stored.dtype.kind in "iu" and stored.inter % stored.slope:
        # No integer then scales to exactly 0, which marks the background, so the nearest does.
        voxels[np.abs(voxels) < abs(stored.slope) * 0.501] = 0
    shape = (*grid.shape, volumes) if volumes > 1 else grid.shape
    return voxels.reshape(shape).astype(voxels.dtype.newbyteorder("="), copy=False), grid


def read_grid_if_whole(path: StrPath, volumes: int = 1) -> Grid:
    """As `read_grid`, but also refuse a file that is cut short, which shows in its last bytes."""
    with _explained(path), Path(path).open("rb") as file:
        image = _header(path)
        grid, stored = _grid(image, path, volumes), cast(ArrayProxy, image.dataobj)
        needed = stored.offset + math.prod(stored.shape) * stored.dtype.itemsize
        size = file.seek(-4, os.SEEK_END) + 4
        if _is_gzipped(path):  # which ends with the size unpacked, modulo 2³²
            size, needed = int.from_bytes(file.read(), "little"), needed % 2**32
    if size != needed:  # a whole file can differ too: one padded, or gzipped in blocks
        read_volume(path, volumes)
    return grid


def _is_gzipped(path: StrPath) -> bool:
    return str(path).lower().endswith(".gz")


def _header(path: StrPath) -> nib.Nifti1Image:
    image = nib.load(path) if str(path).lower().endswith((".nii", ".nii.gz")) else None
    if not isinstance(image, nib.Nifti1Image):
        raise InputError(f"{path}: is not a NIfTI file (.nii or .nii.gz)")
    return image


def _grid(image: nib.Nifti1Image, path: StrPath, volumes: int) -> Grid:
    size = " × ".join(map(str, image.shape))
    if len(image.shape) < 3 or np.prod(image.shape[3:]) != volumes or min(image.shape) < 1:
        needed = "one 3-D volume is" if volumes == 1 else f"{volumes} 3-D volumes are"
        raise InputError(f"{path}: is {size}, but {needed} needed")
    check_size(path, image.shape)
    if image.get_data_dtype().kind not in "iuf":
        raise InputError(f"{path}: holds colour or complex voxels, not plain numbers")
    if not np.isfinite(image.affine).all() or np.linalg.matrix_rank(image.affine[:3, :3]) < 3:
        raise InputError(f"{path}: its affine is singular, so its voxels have no position")
    stored = cast(ArrayProxy, image.dataobj)
    capacity = Path(path).stat().st_size * (_MAX_GZIP_RATIO if _is_gzipped(path) else 1)
    if math.prod(stored.shape) * stored.dtype.itemsize > capacity:
        raise ValueError(f"its header states {size} voxels, more than the file can hold")
    return get_grid(image, path)


def get_grid(image: nib.Nifti1Image, path: StrPath) -> Grid:
    # The low three bits are the length unit. Some writers leave invalid values in the others.
    unit = str(unit_codes.label.get(int(image.header["xyzt_units"]) & 7, "unknown"))
    return Grid(image.shape[:3], convert_to_millimetres(path, image.affine, unit), image.header)


def make_image(voxels: np.ndarray, grid: Grid) -> nib.Nifti1Image:
    """An image that overlays the file that `grid` was read from, in any reader.

    Readers differ in whether the qform or the sform counts, so both are copied as they are.
    """
    if grid.header is None:
        image = nib.Nifti1Image(voxels, grid.affine)
        image.set_qform(grid.affine, "aligned")
        image.header.set_xyzt_units("mm")
        return image
    image = nib.Nifti1Image(voxels, None)
    for field in _GEOMETRY_FIELDS:
        image.header[field] = grid.header[field]
    image.header["pixdim"][:4] = grid.header["pixdim"][:4]
    image.header["xyzt_units"] = grid.header["xyzt_units"] & 7 or unit_codes["mm"]
    return image


@contextmanager
def _explained(path: StrPath) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except _FAULTS as e:
        cause = " ".join(str(e).split())
        raise DamagedFileError(f"{path}: {DAMAGED} ({cause})") from e
