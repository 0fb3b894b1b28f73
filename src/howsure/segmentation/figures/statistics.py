"""The paper's Figs 2 and 3, and explained variance."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from howsure.plotting import BLUE, GREEN, GREY, ORANGE, PAGE_WIDTH, styled
from howsure.segmentation.analysis.averages import mean_over_subjects

FAMILIES = {"dropout": BLUE, "augmentation": ORANGE, "other": GREEN}
Cases = Mapping[str, str]
"""Each case's name and its family."""


@styled
def draw_correlations(matrices: Mapping[str, np.ndarray], cases: Cases, title: str) -> Figure:
    """A panel for each named matrix (case, case), which may have r_repeat as a further row."""
    side = max(1.8, 0.125 * len(cases)) if len(matrices) > 2 else max(2.7, 0.125 * len(cases))
    figure = Figure(figsize=(1.8 + side * len(matrices), side + 1.1), layout="compressed")
    panels = figure.subplots(1, len(matrices), squeeze=False)[0]
    colours = mpl.colormaps["RdBu_r"].with_extremes(bad="#999999")
    numbers = [str(number) for number in range(1, len(cases) + 1)]
    for axes, (name, r) in zip(panels, matrices.items(), strict=True):
        image = axes.imshow(r, colours, vmin=-1, vmax=1, interpolation="none")
        axes.set(title=name, xlabel="Case")
        axes.set_xticks(range(len(cases)), numbers)
        rows = [*_numbered(cases), "Itself, another seed"] if axes is panels[0] else [*numbers, ""]
        axes.set_yticks(range(len(r)), rows[: len(r)])
        axes.axhline(len(cases) - 0.5, color="white", linewidth=3)
        axes.tick_params(length=0, labelsize=5.5, pad=2)
        axes.spines[:].set_visible(False)
        for border in _borders(cases):
            axes.axhline(border, color="white", linewidth=1.2)
            axes.axvline(border, color="white", linewidth=1.2)
    missing = any(np.isnan(r).any() for r in matrices.values())
    figure.colorbar(image, ax=panels, pad=0.02, label="Pearson r" + " (grey: none)" * missing)
    figure.suptitle(title)
    return figure


@styled
def draw_levels(levels: np.ndarray, cases: Cases, title: str, unit: str) -> Figure:
    """A box for each case over the subjects, (subject, case), with each subject as a dot."""
    figure = Figure(figsize=(min(PAGE_WIDTH, 3.5 + 0.3 * len(cases)), 3.6))
    axes = figure.subplots()
    _boxes(axes, levels, cases)
    axes.set_ylabel(unit)
    axes.set_ylim(0, 1.08 * np.nanmax(levels, initial=0) or 1)
    figure.suptitle(title)
    return figure


def _boxes(axes: Axes, values: np.ndarray, cases: Cases) -> None:
    """Boxplots of (subject, case), coloured by family."""
    thin = {"linewidth": 0.6}
    drawn = axes.boxplot(
        [column[~np.isnan(column)] for column in values.T],
        positions=range(len(cases)),
        widths=0.6,
        patch_artist=True,
        showfliers=False,
        medianprops={"color": "black"},
        boxprops=thin,
        whiskerprops=thin,
        capprops=thin,
    )
    for box, family in zip(drawn["boxes"], cases.values(), strict=True):
        box.set_facecolor((FAMILIES[family], 0.55))
    spread = np.linspace(-0.15, 0.15, len(values) + 2)[1:-1, None] + np.arange(len(cases))
    axes.plot(spread.ravel(), values.ravel(), ".", color="black", markersize=2.5, alpha=0.6)
    label_cases(axes, cases)
    axes.grid(axis="y", linewidth=0.3)
    axes.set_axisbelow(True)
    present = [family for family in FAMILIES if family in cases.values()]
    handles = [Patch(facecolor=(FAMILIES[f], 0.55), label=f.capitalize()) for f in present]
    axes.legend(handles=handles, ncols=3, loc="lower right", bbox_to_anchor=(1, 1), borderpad=0)


def label_cases(axes: Axes, cases: Cases) -> None:
    axes.set_xticks(
        range(len(cases)), _numbered(cases), rotation=40, ha="right", rotation_mode="anchor"
    )


@styled
def draw_explained(explained: np.ndarray, title: str) -> Figure:
    """Each component's share, (subject, component), and the running total: mean ± SD."""
    figure = Figure(figsize=(4.6, 3.2))
    axes = figure.subplots()
    components = np.arange(1, explained.shape[1] + 1)
    share, share_sd, count = mean_over_subjects(explained)
    total, total_sd, _ = mean_over_subjects(explained.cumsum(1))
    thin: dict[str, Any] = {"elinewidth": 0.7, "capsize": 2}
    axes.bar(components, share, yerr=share_sd, color=BLUE, error_kw=thin, label="Each component")
    axes.errorbar(
        components,
        total,
        total_sd,
        fmt="o-",
        color=ORANGE,
        ms=3,
        lw=1,
        label="Cumulative",
        **thin,
    )
    lines = [
        f"{name}: {100 * total[k]:.1f}" + f" ± {100 * total_sd[k]:.1f}" * int(count[k] > 1) + "%"
        for name, k in (("First component", 0), ("First three", 2))
        if k < len(count) and count[k]
    ]
    note = "\n".join(lines) or "No subject has a correlation"
    axes.text(0.98, 0.3, note, ha="right", color=GREY, transform=axes.transAxes)
    axes.set(xlabel="Principal component", ylabel="Explained variance", ylim=(0, 1.05))
    axes.set_xlim(0.4, len(components) + 0.6)
    axes.xaxis.set_major_locator(MaxNLocator(14, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="center right")
    figure.suptitle(title)
    return figure


def _numbered(cases: Cases) -> Sequence[str]:
    return [f"{name}  {number}" for number, name in enumerate(cases, 1)]


def _borders(cases: Cases) -> list[float]:
    families = list(cases.values())
    return [i - 0.5 for i in range(1, len(families)) if families[i] != families[i - 1]]
