"""Reading a DICOM series and an RTSTRUCT with pydicom.

No patient field is read. The library's errors, warnings and log may quote any field, so their text
is never passed on.
"""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from pydicom.misc import is_dicom
from pydicom.pixels import apply_modality_lut, get_decoder
from pydicom.uid import (
    UID,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
    RTDoseStorage,
    RTStructureSetStorage,
    SegmentationStorage,
)

from howsure.errors import DAMAGED, InputError
from howsure.images.grids import Grid, check_size
from howsure.radiomics.polygons import fill_contours

_LPS_TO_RAS = np.array([-1, -1, 1])
_NOT_SLICES = (RTDoseStorage, SegmentationStorage)
# By whether a file without a preamble has implicit value representations, and is little-endian.
_SYNTAXES: dict[object, UID] = {
    (True, True): ImplicitVRLittleEndian,
    (False, True): ExplicitVRLittleEndian,
}
_XOR = "CLOSEDPLANAR_XOR"
_CLOSED = {"CLOSED_PLANAR", "INTERPOLATED_PLANAR", _XOR}
_POSITION_TOLERANCE = 0.1  # of a slice's spacing; scanners round positions


@dataclass(frozen=True, eq=False)
class _Slice:
    path: Path
    series: str
    frame: str | None
    shape: tuple[int, int]
    steps: np.ndarray
    """2 × 3: millimetres from one column to the next, and from one row to the next."""
    position: np.ndarray


@dataclass(frozen=True, eq=False)
class Series:
    grid: Grid
    """Its axes are columns, rows and slices."""
    files: list[Path]
    frame: str | None
    """The frame of reference, which an RTSTRUCT drawn on this series shares."""

    def read_box(self, box: tuple[slice, ...]) -> np.ndarray:
        """The rescaled voxels in a box. Only its slices are decoded."""
        return np.stack([_pixels(path).T[box[:2]].copy() for path in self.files[box[2]]], axis=2)


def read_series(folder: Path, files: list[Path]) -> Series:
    """Stack a folder's slices by position, from their headers. Names and numbers do not count."""
    slices = [found for path in files if (found := _read_slice(path))]
    if len(slices) < 2:
        raise InputError(
            f"{folder}: holds {'only one DICOM slice' if slices else 'no DICOM slices'}. "
            "Give the folder that has the series' files directly in it"
        )
    first = slices[0]
    for other in slices:
        pair = f"{first.path.name} and {other.path.name}"
        if other.series != first.series:
            raise InputError(f"{folder}: holds several series ({pair}). Give each its own folder")
        if other.shape != first.shape or np.abs(other.steps - first.steps).max() > 1e-4:
            raise InputError(f"{folder}: {pair} differ in size, pixel spacing or tilt")
    shape = (*first.shape, len(slices))
    check_size(folder, shape)

    normal = np.cross(*first.steps)
    normal *= np.sign(normal[np.abs(normal).argmax()]) / np.linalg.norm(normal)
    slices.sort(key=lambda one: one.position @ normal)
    affine = np.eye(4)
    affine[:3] = np.c_[first.steps.T, _slice_step(folder, slices, normal), slices[0].position]
    affine[:3] *= _LPS_TO_RAS[:, None]
    return Series(Grid(shape, affine), [one.path for one in slices], first.frame)


def _read_slice(path: Path) -> _Slice | None:
    """None for what else exports hold: notes, scouts, doses, plans and structure sets."""
    with _explained(path):
        header = _read_header(path)
        if header.get("SOPClassUID") in _NOT_SLICES or "LOCALIZER" in header.get("ImageType", ()):
            return None
        if (header.get("NumberOfFrames") or 1) > 1:
            raise InputError(f"{path}: is multi-frame DICOM. Convert the image to NIfTI")
        if "ImagePositionPatient" not in header:
            return None
        if header.SamplesPerPixel != 1:
            raise InputError(f"{path}: holds colour pixels, not plain numbers")
        # PixelSpacing gives the distance between rows first; the directions start along a row.
        directions = np.array(header.ImageOrientationPatient, float).reshape(2, 3)
        steps = directions * np.array(header.PixelSpacing, float)[::-1, None]
        position = np.array(header.ImagePositionPatient, float).reshape(3)
        if not (np.linalg.norm(np.cross(*steps)) > 0 and np.isfinite(position).all()):
            raise InputError(f"{path}: its header gives its pixels no size or no position")
        series, frame = header.get("SeriesInstanceUID"), header.get("FrameOfReferenceUID")
        return _Slice(path, series, frame, (header.Columns, header.Rows), steps, position)


def _slice_step(folder: Path, slices: list[_Slice], normal: np.ndarray) -> np.ndarray:
    """The step from each slice to the next, which must be the same throughout."""
    positions = np.array([one.position for one in slices])
    heights = positions @ normal
    gaps = np.diff(heights)

    def pair(i: np.intp) -> str:
        return " and ".join(f"{slices[j].path.name} at {heights[j]:g} mm" for j in (i, i + 1))

    if gaps.min() < 1e-3:
        raise InputError(f"{folder}: a slice is doubled: {pair(gaps.argmin())}")
    usual = np.percentile(gaps, 50, method="lower")
    if gaps.max() > 1.5 * usual:
        raise InputError(
            f"{folder}: a slice is missing between {pair(gaps.argmax())}; "
            f"the others are {usual:g} mm apart"
        )
    even = np.linspace(positions[0], positions[-1], len(slices))
    strays = np.linalg.norm(positions - even, axis=1)
    if strays.max() > _POSITION_TOLERANCE * usual:
        worst = strays.argmax()
        raise InputError(
            f"{folder}: the slices are unevenly spaced: {slices[worst].path.name} at "
            f"{heights[worst]:g} mm is {strays[worst]:.2g} mm from its place on an even grid"
        )
    return even[1] - even[0]


def _pixels(path: Path) -> np.ndarray:
    with _explained(path):
        dataset = pydicom.dcmread(path, force=True)
        if "TransferSyntaxUID" not in dataset.file_meta:
            dataset.file_meta.TransferSyntaxUID = _SYNTAXES[dataset.original_encoding]
        syntax = dataset.file_meta.TransferSyntaxUID
        if not get_decoder(syntax).is_available:
            raise InputError(
                f"{path}: is compressed as {syntax.name}, which needs a decoder. "
                "Run: pip install 'pylibjpeg[all]'"
            )
        return apply_modality_lut(dataset.pixel_array, dataset)


def read_structure(
    path: Path, files: list[Path], name: str | None, grid: Grid, frame: str | None
) -> np.ndarray:
    """The mask on `grid` of one structure in an RTSTRUCT, which may be alone in a folder.

    Contours are matched to slices by position, because exports often renew the slices' UIDs.
    """
    sets = [found for file in files if (found := _read_structure_set(file))]
    if not sets:
        raise InputError(f"{path}: is not NIfTI (.nii, .nii.gz), NRRD (.nrrd) or a DICOM RTSTRUCT")
    if len(sets) > 1:
        raise InputError(f"{path}: holds {len(sets)} RTSTRUCT files. Give the one that you mean")
    with _explained(path):
        structure = _choose(path, list(sets[0].StructureSetROISequence), name)
        label = f"{path}: structure {structure.get('ROIName', '')!r}"
        if frame and (structure.get("ReferencedFrameOfReferenceUID") or frame) != frame:
            raise InputError(f"{label} was drawn on another scan: its frame of reference differs")
        items = [
            contour
            for drawn in sets[0].ROIContourSequence
            if drawn.ReferencedROINumber == structure.ROINumber
            for contour in drawn.get("ContourSequence", ())
        ]
        types = [item.ContourGeometricType for item in items]
        contours = [
            np.array(item.ContourData, float).reshape(-1, 3)
            for item in items
            if item.ContourGeometricType in _CLOSED
        ]
    if not contours:
        raise InputError(f"{label} is empty: it has no closed contours")
    if any(name not in (*_CLOSED, "POINT") for name in types):
        raise InputError(
            f"{label} has contours that are open or of an unknown type beside its closed ones, so "
            "part of it would be lost. Close or delete them"
        )
    try:
        return fill_contours(contours, grid, xor=_XOR in types)
    except InputError as error:
        raise InputError(f"{label}: {error}") from None


def _read_structure_set(path: Path) -> pydicom.Dataset | None:
    with _explained(path):
        dataset = _read_header(path)
        return dataset if dataset.get("SOPClassUID") == RTStructureSetStorage else None


def _read_header(path: Path) -> pydicom.Dataset:
    """Empty for a file that is not DICOM.

    Planning systems often leave out the preamble. Such a file starts with a tag of group 2 or 8.
    """
    with path.open("rb") as file:
        starts_with_tag = file.read(2) in (b"\x02\x00", b"\x08\x00")
    if not (starts_with_tag or is_dicom(path)):
        return pydicom.Dataset()
    return pydicom.dcmread(path, stop_before_pixels=True, force=True)


def _choose(path: Path, structures: list[pydicom.Dataset], name: str | None) -> pydicom.Dataset:
    """The structure of that name. Letter case counts only where it tells two apart."""
    names = [(structure.get("ROIName") or "").strip() for structure in structures]
    found = list(range(len(names)))
    if name:
        found = [i for i in found if names[i].casefold() == name.strip().casefold()]
        found = [i for i in found if names[i] == name.strip()] or found
    if len(found) == 1:
        return structures[found[0]]
    cause = f"has {len(found) or 'no'} structures" + (f" named {name!r}" if name else "")
    raise InputError(f"{path}: {cause}. Set `contour` to one of: {', '.join(map(repr, names))}")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    logger = logging.getLogger("pydicom")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:  # pydicom parses lazily, and fails with errors of every kind
        raise InputError(f"{path}: {DAMAGED} (as DICOM: {type(error).__name__})") from None
    finally:
        logger.setLevel(level)
