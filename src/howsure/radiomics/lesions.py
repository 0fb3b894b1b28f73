"""From a patient's image and mask, as NIfTI, NRRD or DICOM, to the lesion and its features."""

from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType

import numpy as np
from scipy.ndimage import label

from howsure.errors import DamagedFileError, InputError
from howsure.images import nifti
from howsure.images.grids import Grid
from howsure.radiomics import nrrd_files
from howsure.radiomics.features import SPECK, Extraction, Lesion, lesion_features

# A marching-cubes mesh changes slightly when its axes are reversed, so all lesions get one order.
ORIENTATION = "LPS"
_MAX_SPECK_FRACTION = 0.01  # of the largest connected component's voxels
_MAX_EXTENT_RATIO = 1.2

Box = tuple[slice, ...]


def features_of(
    image: Path, mask: Path, extraction: Extraction, contour: str | None = None
) -> dict[str, float]:
    """One patient's features. InputError gives the reason if there can be none."""
    lesion = read_lesion(image, mask, contour)
    try:
        _check_no_distant_specks(lesion)
        return lesion_features(lesion, extraction)
    except InputError as error:
        raise InputError(f"{mask}: {error}") from None


def check_pair(image: Path, mask: Path) -> None:
    """Refuse a missing file, or a mask on another grid, from the headers alone.

    Any other fault costs only that patient, so `features_of` reports it.
    """
    _check_present(image, mask)
    image_format, mask_format = _format(image), _format(mask)
    if image_format and mask_format:
        try:
            grids = image_format.read_grid(image), mask_format.read_grid(mask)
        except InputError:
            return
        _check_grids(image, mask, *grids)


def check_complete(path: Path) -> None:
    """Raise a DamagedFileError for a NIfTI file that is cut short."""
    if _format(path) is nifti:
        try:
            nifti.read_grid_if_whole(path)
        except DamagedFileError:
            raise
        except InputError:  # it costs only that patient, so `features_of` reports it
            return


def source_files(path: Path) -> list[Path]:
    """The file itself, or the files in a DICOM folder."""
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.iterdir() if file.is_file() and file.name[0] != ".")


def read_lesion(image: Path, mask: Path, contour: str | None = None, margin: float = 0) -> Lesion:
    """The box around the lesion, with room for it to grow by `margin` millimetres.

    `contour` names the structure, if `mask` is an RTSTRUCT.
    """
    _check_present(image, mask)
    grid, read_box, frame = _open_image(image)
    if mask_format := _format(mask):
        _check_grids(image, mask, grid, mask_format.read_grid(mask))
        labels, mask_grid = mask_format.read_volume(mask)
        labels = mask_grid.turn(labels, grid.orientation)
    else:
        from howsure.radiomics import dicom

        labels = dicom.read_structure(mask, source_files(mask), contour, grid, frame)
    box, inside = _find_lesion(mask, labels, 1 + np.ceil(margin / grid.spacing - 1e-3).astype(int))

    corner = np.eye(4)
    corner[:3, 3] = [side.start for side in box]
    box_grid = Grid(inside.shape, grid.affine @ corner)
    scan = grid.turned(ORIENTATION)
    start = np.linalg.solve(scan.affine, box_grid.turned(ORIENTATION).affine[:, 3])[:3]
    return Lesion(
        image=box_grid.turn(read_box(box), ORIENTATION),
        mask=box_grid.turn(inside, ORIENTATION),
        axes=scan.affine[:3, :3],
        start=tuple(round(index) for index in start),
        scan_shape=scan.shape,
    )


def box_around(mask: np.ndarray, margins: Iterable[int] = (1, 1, 1)) -> Box:
    """The box of a mask that is not empty, wider by so many voxels on each side of each axis."""
    used = (np.flatnonzero(mask.any(axis=plane)) for plane in ((1, 2), (0, 2), (0, 1)))
    return tuple(
        slice(max(indices[0] - margin, 0), indices[-1] + 1 + margin)
        for indices, margin in zip(used, margins, strict=True)
    )


def _check_no_distant_specks(lesion: Lesion) -> None:
    """A stray voxel far from the lesion would decide its diameter and axes."""
    components, count = label(lesion.mask, np.ones((3, 3, 3)))
    if count < 2:
        return
    sizes = np.bincount(components[lesion.mask])
    main = lesion.mask & (sizes >= min(SPECK, _MAX_SPECK_FRACTION * sizes.max()))[components]
    with_specks, without = (
        np.linalg.norm(lesion.axes @ mask[box_around(mask, (0, 0, 0))].shape)
        for mask in (lesion.mask, main)
    )
    if with_specks > _MAX_EXTENT_RATIO * without:
        raise InputError(
            f"the mask has {sizes.sum() - main.sum()} stray voxel(s), not connected to the lesion, "
            f"which stretch its box from {without:.0f} to {with_specks:.0f} mm. Erase them"
        )


def _format(path: Path) -> ModuleType | None:
    """The module that reads this file. DICOM files have no telling name."""
    name = path.name.lower()
    if name.endswith((".nii", ".nii.gz")):
        return nifti
    return nrrd_files if name.endswith((".nrrd", ".nhdr")) else None


def _open_image(path: Path) -> tuple[Grid, Callable[[Box], np.ndarray], str | None]:
    """An image's grid, a reader of boxes from it, and its DICOM frame of reference."""
    if path.is_dir():
        from howsure.radiomics import dicom

        series = dicom.read_series(path, source_files(path))
        return series.grid, series.read_box, series.frame
    if reader := _format(path):
        return reader.read_grid(path), lambda box: reader.read_volume(path)[0][box].copy(), None
    raise InputError(
        f"{path}: is not NIfTI (.nii, .nii.gz) or NRRD (.nrrd). For DICOM, give the series' folder"
    )


def _check_present(*paths: Path) -> None:
    if missing := [f"{path}: no such file" for path in paths if not path.exists()]:
        raise InputError(*missing)


def _check_grids(image: Path, mask: Path, image_grid: Grid, mask_grid: Grid) -> None:
    if difference := image_grid.mismatch(mask_grid):
        raise InputError(
            f"{mask}: is not on the grid of {image}: {difference}. "
            "Export the mask on its image's grid"
        )


def _find_lesion(path: Path, labels: np.ndarray, margins: np.ndarray) -> tuple[Box, np.ndarray]:
    """The lesion's box, and the lesion within it."""
    inside = labels != 0
    if labels.dtype.kind == "f":
        inside &= ~np.isnan(labels)  # SPM writes NaN for "outside"
    if not inside.any():
        raise InputError(f"{path}: the mask is empty")
    box = box_around(inside, margins)
    values = labels[box][inside[box]]
    if values.min() != values.max():
        found = np.unique(values)
        shown = ", ".join(f"{value:g}" for value in found[:5]) + ", ..." * (len(found) > 5)
        raise InputError(
            f"{path}: the mask has several labels ({shown}). Save one that holds only the lesion"
        )
    if values[0] < 0:
        raise InputError(
            f"{path}: the mask holds {values[0]:g} and 0, and either could be the lesion. "
            "Save it with 1 for the lesion and 0 elsewhere"
        )
    return box, inside[box].copy()
