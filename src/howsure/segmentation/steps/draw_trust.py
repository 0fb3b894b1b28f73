"""The figures of noise, usefulness, calibration and review, for the test subjects."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from howsure.segmentation.figures import trust
from howsure.segmentation.figures.statistics import Cases
from howsure.segmentation.figures.words import region_name, subjects
from howsure.segmentation.summaries import Summaries
from howsure.tables import read_table


def trust_figure(
    kind: str, judged: Summaries, cases: Cases, regions: Sequence[str], region: str, target: float
) -> Figure:
    """`kind` is noise, usefulness or reliability."""
    index, name = list(regions).index(region), region_name(region)
    if kind == "noise":
        title = f"Repeatability, {name}: mean of {subjects(len(judged.subjects))}, 95% interval"
        return trust.draw_noise(judged["r_repeat"][:, index], cases, target, title)
    labelled = ~np.isnan(judged["true_volume"][:, index])
    count = subjects(int(labelled.sum()))
    if kind == "usefulness":
        maps, baselines = (judged[part][labelled, index] for part in ("usefulness", "baselines"))
        title = f"Finding wrong voxels, {name}: mean of {count}, 95% interval"
        return trust.draw_usefulness(maps, baselines, cases, title)
    pooled = judged["reliability"][labelled, index].sum(0)
    return trust.draw_reliability(pooled, ["plain", *cases], f"Calibration, {name}: {count}")


def review_figure(path: str, regions: Sequence[str], good: float) -> Figure:
    """From subjects.tsv."""
    table = read_table(Path(path))
    expected, dice = table.numbers(["expected_dice", "dice"]).T
    region, light = (np.array(table.text(column)) for column in ("region", "light"))
    rows = {name: (region == name) & ~np.isnan(dice) for name in regions}
    shown = {name: (expected[here], dice[here], light[here]) for name, here in rows.items()}
    count = subjects(int(rows[regions[0]].sum()))
    return trust.draw_review(shown, good, f"Which segmentations to review: {count}")
