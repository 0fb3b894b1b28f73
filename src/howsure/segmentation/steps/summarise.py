"""One subject's maps, compared across the cases. One region is in memory at a time."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from howsure.files import atomic, read_json
from howsure.segmentation.analysis import stability
from howsure.segmentation.data.subjects import Regions
from howsure.segmentation.data.volumes import read_regions
from howsure.segmentation.maps import MapFile, sidecar, step_for, write_map


def summarise(
    folders: Sequence[str],
    plain: str,
    label: str | None,
    regions: Regions,
    measures: Sequence[str],
    output: str,
) -> None:
    """Write the subject's numbers to `output`, and its median and IQR maps beside that.

    `folders` hold each case's maps.
    """
    measures = ["entropy", *(m for m in measures if m != "entropy")]  # entropy gives the mask
    files = {m: [MapFile(f"{f}/{m}.nii.gz") for f in folders] for m in ["mean", *measures]}
    numbers: dict[str, Any] = {}
    entropy: list[stability.Comparison] = []
    for measure in measures:
        scales = [file.step for file in files[measure]]
        compared = [
            stability.compare(maps, scales, entropy[region] if entropy else None)
            for region, maps in enumerate(zip(*(f.steps() for f in files[measure]), strict=True))
        ]
        entropy = entropy or compared
        for name in ("r", "explained", "level"):
            numbers[f"{name}_{measure}"] = np.array([getattr(each, name) for each in compared])
        for name in ("median", "iqr"):
            path = Path(output).with_name(f"{measure}_{name}.nii.gz")
            volumes = [getattr(each, name) for each in compared]
            _write_across(path, volumes, files[measure][0], name, [Path(f).name for f in folders])
    numbers["mask_voxels"] = [len(each.mask) for each in entropy]
    numbers["dice"] = _dice([MapFile(plain), *files["mean"]], label, regions)
    with atomic(output) as partial, partial.open("wb") as file:
        np.savez(file, **numbers)


def _dice(means: list[MapFile], label: str | None, regions: Mapping[str, list[int]]) -> np.ndarray:
    """(region, map), of the voxels whose mean probability is above a half."""
    scores = np.full((len(regions), len(means)), np.nan)
    if label:
        truths = [mask.ravel("F") for mask in read_regions(label, regions, means[0].grid)]
        for column, file in enumerate(means):
            half = int(0.5 / file.step)
            for region, values in enumerate(file.steps()):
                scores[region, column] = stability.dice(values > half, truths[region])
    return scores


def _write_across(
    path: Path, volumes: list[np.ndarray], like: MapFile, statistic: str, cases: list[str]
) -> None:
    step = step_for(max(float(volume.max()) for volume in volumes))
    steps = np.empty((len(volumes), len(volumes[0])), np.uint16)
    for row, volume in zip(steps, volumes, strict=True):
        np.rint(volume / np.float32(step), out=row, casting="unsafe")
    source = read_json(sidecar(like.path))
    about = {key: source[key] for key in ("measure", "regions", "subject", "synthetic")}
    shaped = steps.T.reshape(*like.grid.shape, -1, order="F")
    write_map(path, shaped, step, like.grid, {**about, "statistic": statistic, "cases": cases})
