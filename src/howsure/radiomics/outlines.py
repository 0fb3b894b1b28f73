"""The features of one lesion under many contours, whether a network or a perturbation drew them."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from howsure.errors import InputError
from howsure.files import StrPath, read_json, write_json
from howsure.radiomics.features import SPECK, Extraction, Lesion, lesion_features
from howsure.radiomics.perturbation import Perturbation, perturbed
from howsure.radiomics.scans import Measurement, Scan, extraction_of

DRAWN = 50  # so many contours keep their line, for the patient's page


@dataclass(frozen=True)
class Outlines:
    """It holds no voxel of the scan."""

    source: str
    """Where the other contours came from, in words that follow "20 other contours"."""
    own: Measurement
    others: list[Measurement]
    lines: list[str]
    """SVG paths on the own contour's largest axial slice, in millimetres. Its own comes first."""
    view: list[float]
    """The left, top, width and height of a box around them."""

    def write(self, path: StrPath) -> None:
        write_json(path, asdict(self))

    @classmethod
    def read(cls, path: StrPath) -> "Outlines":
        return cls(**read_json(path))


def measure_outlines(
    lesion: Lesion, masks: Iterable[np.ndarray], extraction: Extraction, source: str
) -> Outlines:
    """Measure the lesion under its own mask, and under each of `masks`, which lie in its box."""
    from skimage.measure import approximate_polygon, find_contours

    level = lesion.mask.sum(axis=(0, 1)).argmax()
    spacing = np.linalg.norm(lesion.axes, axis=0)[:2]

    def rings(mask: np.ndarray) -> list[np.ndarray]:
        found = find_contours(np.pad(mask[..., level], 1), 0.5)
        return [approximate_polygon(ring, 0.3) * spacing for ring in found]

    drawn, others = [rings(lesion.mask)], []
    for mask in masks:
        others.append(_measure(lesion, mask, extraction))
        if len(drawn) <= DRAWN:
            drawn.append(rings(mask))
    points = np.vstack([ring for line in drawn for ring in line] or [np.zeros(2)])
    lines = [
        "".join("M" + " ".join(f"{mm:.1f}" for mm in ring.ravel()) + "z" for ring in line)
        for line in drawn
    ]
    view = np.r_[points.min(axis=0) - 1, np.ptp(points, axis=0) + 2].round(1).tolist()
    return Outlines(source, _measure(lesion, lesion.mask, extraction), others, lines, view)


def perturb_scan(scan: Scan, extraction: Extraction, how: Perturbation) -> Outlines:
    from howsure.radiomics.lesions import read_lesion

    source = f"made by moving this one about {how.mm:g} mm"
    try:
        lesion = read_lesion(Path(scan.image), Path(scan.mask), scan.contour, margin=how.reach)
    except InputError as error:
        return Outlines(source, scan.describe_error(error), [], [], [])
    masks = perturbed(lesion.mask, np.linalg.norm(lesion.axes, axis=0), how)
    return measure_outlines(lesion, masks, extraction, source)


def without_specks(mask: np.ndarray) -> np.ndarray:
    """A network's mask less its stray specks, one of which can double the lesion's diameter.

    If they are most of it, they stay, and it is not measured.
    """
    from howsure.radiomics.lesions import box_around

    if not mask.any():
        return mask
    box, cleaned = box_around(mask), mask.copy("K")
    if not _scattered(mask[box], specks := _specks(mask[box])):
        cleaned[box] &= ~specks
    return cleaned


def _specks(mask: np.ndarray) -> np.ndarray:
    """A mask in one piece has none, however small it is."""
    from scipy.ndimage import label

    pieces, count = label(mask, np.ones((3, 3, 3)))
    return mask & (np.bincount(pieces[mask]) < SPECK)[pieces] & (count > 1)


def _scattered(mask: np.ndarray, specks: np.ndarray) -> bool:
    return bool(2 * np.count_nonzero(specks) > np.count_nonzero(mask))


def _measure(lesion: Lesion, mask: np.ndarray, extraction: Extraction) -> Measurement:
    from howsure.radiomics.lesions import box_around

    if not mask.any():
        return "the contour is empty"
    box = box_around(mask)
    if _scattered(mask[box], _specks(mask[box])):
        return "the contour is scattered into specks"
    start = tuple(int(first + side.start) for first, side in zip(lesion.start, box, strict=True))
    try:
        cut = replace(lesion, image=lesion.image[box], mask=mask[box], start=start)
        return lesion_features(cut, extraction)
    except InputError as error:
        return "; ".join(error.problems)


def measure_job(job: dict[str, Any], threads: int) -> None:
    """The workflow's job for one fixed mask."""
    how = Perturbation(*job["perturbation"])
    perturb_scan(Scan(*job["scan"]), extraction_of([job["record"]]), how).write(job["output"])
