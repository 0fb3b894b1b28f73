"""Checking every subject's files before any heavy work."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import monotonic
from typing import NamedTuple

import numpy as np

from howsure.amounts import some
from howsure.errors import DamagedFileError, InputError, Problems
from howsure.fingerprints import code_digest, digest, stamp
from howsure.images.grids import Grid
from howsure.images.nifti import read_grid_if_whole, read_volume
from howsure.progress_bar import ProgressBar
from howsure.segmentation.data.subjects import Regions, Subject, label_values
from howsure.state import STATE, recall, remember

_PASSED, _DAMAGED = STATE / "checked.json", STATE / "damaged.json"
_MAX_HOUNSFIELD_MINIMUM = -20  # fat is near -100, and a z-score never this low
_ROUNDING = 0.02  # labels stored as scaled integers come back this near to whole numbers


class Findings(NamedTuple):
    values: set[float]
    """The label values that were found."""
    unread: int
    """How many subjects' intensities were not read."""
    damaged: dict[str, list[str]]
    """The subjects with files that are cut short or corrupt, and what is wrong with each."""
    problems: list[str]
    """All else that is wrong."""


def check_subjects(
    subjects: Sequence[Subject],
    regions: Regions,
    voxels: bool = True,
    seconds: float | None = None,
    hounsfield_inputs: Sequence[int] = (),
) -> Findings:
    """Find every problem in the files.

    Without `voxels`, only each file's header and length are read. After `seconds`, that holds for
    the remaining scans, though not for their labels. A subject that has passed in full is not read
    again until a file changes. `hounsfield_inputs` index the modalities in those units.
    """
    passed, broken = recall(_PASSED), recall(_DAMAGED)
    deadline = monotonic() + (math.inf if seconds is None else seconds)
    rules, before = (
        digest(code_digest(__name__), regions, hounsfield_inputs),
        (len(passed), len(broken)),
    )

    def check(subject: Subject) -> Findings:
        key = digest(rules, list(map(stamp, subject.files)), subject.volumes, subject.channels)
        if key in passed:
            return Findings(set(passed[key]), 0, {}, [])
        if key in broken and not voxels:  # a dry run or a cluster's job agrees with the run
            return Findings(set(), 0, {subject.name: broken[key]}, [])
        scans = voxels and monotonic() < deadline
        values, damage, problems = _check(subject, regions, scans, voxels, hounsfield_inputs)
        if scans and damage:
            broken[key] = damage
        elif scans and not problems:
            passed[key] = values
        return Findings(set(values), not scans, {subject.name: damage} if damage else {}, problems)

    pool = ThreadPoolExecutor(min(4, os.cpu_count() or 1) if voxels else 1)  # each holds a scan
    try:
        outcomes = pool.map(check, subjects)
        found = list(
            ProgressBar(outcomes, "checking scans", len(subjects), False, disable=None, delay=2)
        )
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C need not wait for the rest
        if (len(passed), len(broken)) != before:
            remember(_PASSED, passed)
            remember(_DAMAGED, broken)
    return Findings(
        {value for one in found for value in one.values},
        sum(one.unread for one in found),
        {name: damage for one in found for name, damage in one.damaged.items()},
        [problem for one in found for problem in one.problems],
    )


def _check(
    subject: Subject, regions: Regions, scans: bool, labels: bool, hounsfield_inputs: Sequence[int]
) -> tuple[list[float], list[str], list[str]]:
    """The label's values, the damage, and the other problems."""
    damage, problems = Problems(), Problems()
    grids: dict[Path, Grid] = {}
    values: list[float] = []
    for index, path in enumerate(subject.scans):
        with problems.collect(), damage.collect(DamagedFileError):
            grids[path] = read_grid_if_whole(path, subject.volumes)
            if scans:
                first_input = index * len(subject.channels)
                _check_intensities(path, subject, [n - first_input for n in hounsfield_inputs])
    if subject.label:
        with problems.collect(), damage.collect(DamagedFileError):
            grids[subject.label] = read_grid_if_whole(subject.label)
            if labels:
                values = _check_labels(subject.label, regions)
    for path, grid in list(grids.items())[1:]:
        first = next(iter(grids))
        if difference := grids[first].mismatch(grid):
            problems.append(f"{path}: is not on the grid of {first}: {difference}")
    return values, damage, problems


def _check_intensities(path: Path, subject: Subject, hounsfield_indices: Sequence[int]) -> None:
    """`hounsfield_indices` index `subject.channels`."""
    voxels, grid = read_volume(path, subject.volumes)
    for index, channel in enumerate(subject.channels):
        scan = voxels[..., channel] if subject.volumes > 1 else voxels
        name = f"{path}, volume {channel}" if subject.volumes > 1 else path
        lowest, highest = float(np.fmin.reduce(scan, None)), float(np.fmax.reduce(scan, None))
        if max(-lowest, highest) > float(np.finfo(np.float32).max):
            raise InputError(f"{name}: holds infinite values")
        if math.isnan(lowest) or lowest == highest == 0:
            raise InputError(f"{name}: is empty: every voxel is 0 or NaN")
        if index in hounsfield_indices and lowest > _MAX_HOUNSFIELD_MINIMUM:
            raise InputError(
                f"{name}: runs from {lowest:g} to {highest:g}, with neither air nor fat, so it is "
                "not in Hounsfield units. Export it with its rescale intercept and no other "
                "scaling. If the model was trained on such images, leave it out of "
                "segmentation.model.ct, such as with []"
            )
        if subject.label and scan.dtype.kind == "f" and (is_nan := np.isnan(scan)).any():
            _check_label_has_intensities(name, is_nan, grid, subject.label)


def _check_label_has_intensities(
    name: object, is_nan: np.ndarray, grid: Grid, label_path: Path
) -> None:
    """NaN is read as background, which is right around the body and wrong inside a lesion."""
    labels, label_grid = read_volume(label_path)
    if grid.mismatch(label_grid):  # which is reported
        return
    nan_in_label = is_nan[label_grid.turn(labels > 0, grid.orientation)]
    if 2 * nan_in_label.sum() > len(nan_in_label):
        raise InputError(f"{name}: is NaN in {nan_in_label.mean():.0%} of the labelled voxels")


def labels_in(path: Path) -> list[float]:
    """The values in a label image, other than 0 and NaN."""
    labels = read_volume(path)[0].ravel("K")
    found = np.unique(labels[labels != 0]).astype(float)
    found = np.where(np.isclose(found, found.round(), 0, _ROUNDING), found.round(), found)
    return np.unique(found[(found != 0) & ~np.isnan(found)]).tolist()


def _check_labels(path: Path, regions: Regions) -> list[float]:
    found, allowed = labels_in(path), label_values(regions)
    if found == [255] and len(allowed) == 1:  # as image editors save a mask
        return list(map(float, allowed))
    if foreign := [f"{value:g}" for value in found if value not in allowed]:
        raise InputError(
            f"{path}: has label {some(foreign)}, outside the scheme's {some([0, *allowed], 20)}. "
            "If the file is right, set segmentation.labels"
        )
    return found
