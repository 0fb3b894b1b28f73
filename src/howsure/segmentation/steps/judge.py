"""One subject's maps, judged: their noise, their usefulness, and how far the samples agree."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from howsure.files import atomic, read_json
from howsure.segmentation.analysis import noise, quality, usefulness
from howsure.segmentation.analysis.stability import dice
from howsure.segmentation.data.subjects import Regions
from howsure.segmentation.data.volumes import read_regions, read_scans
from howsure.segmentation.families import is_ensemble_alone
from howsure.segmentation.maps import SAMPLED, MapFile
from howsure.segmentation.samples import read_samples


def judge(
    folders: Sequence[str],
    plain: str,
    median: str,
    subject: dict[str, Any],
    regions: Regions,
    output: str,
) -> None:
    """`folders` hold each case's maps, and `median` is that of their entropy.

    See `Summaries` for what is written. Only the usefulness and the true values need a label.
    """
    grid = MapFile(plain).grid
    brain = (
        read_scans(subject["scans"], grid, subject["volumes"], subject["channels"])
        .any(0)
        .ravel("F")
    )
    truths = read_regions(subject["label"], regions, grid) if subject["label"] else None
    traces = [read_samples(f"{folder}/samples.npz") for folder in folders]
    readers = [{name: _regions(f"{f}/{name}.nii.gz") for name in SAMPLED} for f in folders]
    seeded = [not is_ensemble_alone(read_json(f"{f}/mean.json")["case"]) for f in folders]
    found = defaultdict(list)
    for region, ((steps, step), mask) in enumerate(
        zip(_regions(plain), MapFile(median).steps(), strict=True)
    ):
        predicted = steps > int(0.5 / step)
        truth = None if truths is None else truths[region].ravel("F")
        outcomes = None if truth is None else usefulness.Outcomes(predicted, truth, brain)
        shaped = predicted.reshape(grid.shape, order="F")
        row: dict[str, Any] = defaultdict(list)
        row["baselines"], reliability = _baselines(outcomes, steps, step, shaped, grid.spacing)
        row["reliability"].append(reliability)
        for reader, trace, random in zip(readers, traces, seeded, strict=True):
            maps = {name: next(values) for name, values in reader.items()}
            probed = trace["values"][:, region, mask[trace["probes"][region]] > 0]
            r_repeat = noise.repeatability(probed, len(trace["volumes"]))
            row["r_repeat"].append(r_repeat if random else np.ones_like(r_repeat))
            row["spread"].append(np.count_nonzero(maps["entropy"][0]) / np.count_nonzero(brain))
            row["likeness"].append(dice(maps["mean"][0] > int(0.5 / maps["mean"][1]), predicted))
            row["soft_dice"].append(quality.soft_dice(predicted, *maps["mean"]))
            metrics, reliability = _usefulness(outcomes, maps)
            row["usefulness"].append(metrics)
            row["reliability"].append(reliability)
        volumes, overlaps = (
            [t[name][:, region] for t in traces] for name in ("volumes", "overlaps")
        )
        millilitres = abs(np.linalg.det(grid.affine)) / 1000
        size = int(np.count_nonzero(predicted))
        row["volume"] = size * millilitres
        row["volume_range"] = quality.volume_range(size, volumes) * millilitres
        row["true_volume"] = np.nan if truth is None else np.count_nonzero(truth) * millilitres
        row["agreement"] = quality.agreement(shaped, row.pop("soft_dice"), volumes)
        row["sample_dice"] = quality.sample_dice(size, volumes, overlaps)
        row["r_repeat"] = np.transpose(row["r_repeat"])
        row["usefulness"] = np.swapaxes(row["usefulness"], 0, 1)
        for name, values in row.items():
            found[name].append(values)
    with atomic(output) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **found)


def _regions(path: str) -> Iterator[tuple[np.ndarray, float]]:
    file = MapFile(path)
    return ((steps, file.step) for steps in file.steps())


def _usefulness(
    outcomes: usefulness.Outcomes | None, maps: dict[str, tuple[np.ndarray, float]]
) -> tuple[np.ndarray, np.ndarray]:
    """(measure, metric), and the reliability of the mean."""
    if outcomes is None:
        return _missing(len(noise.MEASURES))
    tallies = {name: outcomes.tally(*values) for name, values in maps.items()}
    tallies["predictive_entropy"] = _entropy_of(tallies["mean"])
    return np.array([tallies[m].metrics() for m in noise.MEASURES]), tallies["mean"].reliability()


def _baselines(
    outcomes: usefulness.Outcomes | None,
    steps: np.ndarray,
    step: float,
    predicted: np.ndarray,
    spacing: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The same for the plain prediction's entropy, and for nearness to its boundary."""
    if outcomes is None:
        return _missing(2)
    plain = outcomes.tally(steps, step)
    distance = usefulness.boundary_distance(predicted, spacing).ravel("F")
    nearness = outcomes.tally(np.rint((usefulness.FAR - distance) * 1000).astype(np.uint16), 0.001)
    # On QU-BraTS's scale, nearness halves with each millimetre, much as entropy does.
    nearness = replace(nearness, values=np.expm1(np.log(2) * nearness.values))
    return np.array([_entropy_of(plain).metrics(), nearness.metrics()]), plain.reliability()


def _entropy_of(probabilities: usefulness.Tally) -> usefulness.Tally:
    return replace(probabilities, values=noise.binary_entropy(probabilities.values))


def _missing(maps: int) -> tuple[np.ndarray, np.ndarray]:
    return np.full((maps, len(usefulness.METRICS)), np.nan), np.full((3, usefulness.BINS), np.nan)
