"""Figures of how far the maps can be trusted: noise, usefulness, calibration and review."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from howsure.evidence import AMBER, GREEN, RED
from howsure.plotting import BLUE, GREY, ORANGE, PAGE_WIDTH, PURPLE, VERMILION, styled
from howsure.plotting import GREEN as TEAL
from howsure.segmentation.analysis.averages import bootstrap, mean
from howsure.segmentation.analysis.noise import MEASURES
from howsure.segmentation.analysis.quality import risk_coverage
from howsure.segmentation.analysis.usefulness import calibration_error
from howsure.segmentation.figures.statistics import Cases, label_cases
from howsure.segmentation.figures.words import region_name

_STYLES = dict(zip(MEASURES, zip((BLUE, ORANGE, TEAL, PURPLE), "os^D", strict=True), strict=True))
_LIGHTS = {GREEN: (TEAL, "o"), AMBER: (ORANGE, "s"), RED: (VERMILION, "X")}
_BASELINES = {"Entropy of one plain pass": "--", "Distance to the boundary": ":"}


@styled
def draw_noise(r_repeat: np.ndarray, cases: Cases, target: float, title: str) -> Figure:
    """`r_repeat` is (subject, measure, case)."""
    figure = Figure(figsize=(PAGE_WIDTH, 3.6))
    axes = figure.subplots()
    _by_measure(axes, r_repeat)
    axes.axhline(target, color=GREY, linestyle="--", linewidth=0.8, label=f"Target, {target:g}")
    axes.set_ylabel("Correlation with another seed (r_repeat)")
    axes.set_ylim(max(0, np.nanmin(r_repeat, initial=target) - 0.05), 1.01)
    label_cases(axes, cases)
    _legend_above(axes, 5)
    figure.suptitle(title)
    return figure


@styled
def draw_usefulness(maps: np.ndarray, baselines: np.ndarray, cases: Cases, title: str) -> Figure:
    """`maps` is (subject, measure, case, metric), and `baselines` (subject, 2, metric)."""
    figure = Figure(figsize=(PAGE_WIDTH, 6.6))
    panels = figure.subplots(3, sharex=True)
    for metric, (axes, name) in enumerate(
        zip(panels, ("AUROC", "AUPRC", "QU-BraTS score"), strict=True)
    ):
        _by_measure(axes, maps[..., metric])
        for (label, style), level in zip(
            _BASELINES.items(), mean(baselines[..., metric]), strict=True
        ):
            axes.axhline(level, color="black", linestyle=style, linewidth=0.9, label=label)
        axes.set_ylabel(name)
    label_cases(panels[-1], cases)
    _legend_above(panels[0], 3)
    figure.suptitle(title)
    return figure


@styled
def draw_reliability(reliability: np.ndarray, names: Sequence[str], title: str) -> Figure:
    """`reliability` is (map, 3, bin), pooled over subjects."""
    columns = min(5, len(names))
    rows = math.ceil(len(names) / columns)
    figure = Figure(figsize=(max(4.5, 1.44 * columns), 1.5 * rows + 0.8))
    panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    for axes in panels.flat[len(names) :]:
        axes.set_visible(False)
    for axes, name, counts in zip(panels.flat, names, reliability, strict=False):
        voxels, expected, true = counts[:, counts[0] > 0]
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.5)
        axes.plot(expected / voxels, true / voxels, ".-", color=BLUE, linewidth=1)
        axes.text(0.04, 0.9, f"ECE {100 * calibration_error(counts):.2f}%", fontsize=7)
        axes.set(title=name, xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    for axes in panels[-1]:
        axes.set_xlabel("Mean probability")
    for axes in panels[:, 0]:
        axes.set_ylabel("Share truly inside")
    figure.suptitle(title)
    return figure


@styled
def draw_review(regions: Mapping[str, tuple[np.ndarray, ...]], good: float, title: str) -> Figure:
    """Each region has its subjects' expected Dice, true Dice and lights."""
    figure = Figure(figsize=(max(4.5, 2.4 * len(regions)), 5))
    panels = figure.subplots(2, len(regions), squeeze=False, sharey="row")
    for (above, below), (region, (expected, dice, lights)) in zip(
        panels.T, regions.items(), strict=True
    ):
        above.plot([0, 1], [0, 1], color=GREY, linewidth=0.5)
        above.axhline(good, color=GREY, linewidth=0.5, linestyle=":")
        for light, (colour, marker) in _LIGHTS.items():
            here = lights == light
            above.plot(
                expected[here],
                dice[here],
                marker,
                color=colour,
                ms=4,
                label=light.capitalize(),
                clip_on=False,
                in_layout=False,
            )
        above.set(
            title=region_name(region).capitalize(), xlabel="Expected Dice", xlim=(0, 1), ylim=(0, 1)
        )
        kept = np.arange(1, len(dice) + 1) / len(dice)
        below.plot(kept, risk_coverage(expected, dice), ".-", color=BLUE, label="By expected Dice")
        below.plot(
            kept,
            risk_coverage(dice, dice),
            color=GREY,
            linestyle="--",
            lw=0.8,
            label="By true Dice",
        )
        below.axhline(1 - dice.mean(), color=GREY, linestyle=":", lw=0.8, label="At random")
        below.set(xlabel="Share of subjects kept, best first", xlim=(0, 1.02))
    for axes, label in zip(panels[:, 0], ("True Dice", "Risk: mean of 1 − Dice"), strict=True):
        axes.set_ylabel(label)
        axes.set_ylim(bottom=0)
        axes.legend(loc="best", frameon=True)
    figure.suptitle(title)
    return figure


def _by_measure(axes: Axes, values: np.ndarray) -> None:
    """Means of (subject, measure, case), with their bootstrap intervals."""
    lows, highs = bootstrap(values)
    for index, (measure, (colour, marker)) in enumerate(_STYLES.items()):
        x = np.arange(values.shape[2]) + 0.17 * (index - 1.5)
        axes.vlines(x, lows[index], highs[index], colour, linewidth=0.7)
        label = measure.replace("_", " ").capitalize()
        axes.plot(x, mean(values)[index], marker, color=colour, markersize=3, label=label)
    for border in range(1, values.shape[2]):
        axes.axvline(border - 0.5, color="#dddddd", linewidth=0.4, zorder=0)
    axes.set_xlim(-0.5, values.shape[2] - 0.5)


def _legend_above(axes: Axes, columns: int) -> None:
    axes.legend(ncols=columns, loc="lower center", bbox_to_anchor=(0.5, 1), borderpad=0)
