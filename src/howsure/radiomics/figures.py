"""The figures: the feature space, the distances, calibration and each colour's error."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from howsure.evidence import AMBER, COLOURS, RED, Rate
from howsure.plotting import BLUE, GREY, PAGE_WIDTH, PURPLE, styled
from howsure.privacy import short_names
from howsure.radiomics.performance import Performance
from howsure.radiomics.plane import CLASS_STYLES, INK, TINT, Plane
from howsure.radiomics.predictions import Predictions
from howsure.radiomics.wording import RISKS

_SET_COLOURS = GREY, BLUE, PURPLE
_MOST_JOINED, _MOST_NAMED = 50, 10


@styled
def feature_space(predictions: Predictions, _: Performance) -> Figure:
    """New patients, or else test patients, each joined to their nearest neighbour in each class."""
    lit, result = predictions.table.iloc[predictions.assessed], predictions.result
    new = (lit["split"] == "new").to_numpy()
    kind, rows = ("new", np.flatnonzero(new)) if new.any() else ("held-out", np.arange(len(new)))
    shown = rows[:_MOST_JOINED]
    values = predictions.values[predictions.assessed[shown]]
    plane = Plane.of(predictions.saved)
    limits = plane.limits(values)
    figure = Figure((PAGE_WIDTH, 4.8))
    axes = figure.subplots()
    handles = plane.draw(axes, limits)
    training, ids = plane.place(predictions.saved.model.values), short_names(lit["id"].tolist())
    for row, point in zip(shown, plane.place(values), strict=True):
        margin = (limits[1] - limits[0]) / 20
        inside = point.clip(limits[0] + margin, limits[1] - margin)
        for nearest, style in zip(training[result.nearest[row]], CLASS_STYLES, strict=True):
            axes.plot(*np.c_[inside, nearest], color=style["color"], lw=0.7)
        axes.plot(*inside, "D", ms=5, mfc=INK[result.light[row]], mec="k", mew=0.6)
        name = f"{ids[row][:24]}: {result.light[row]}" * (len(shown) <= _MOST_NAMED)
        if name := name + " (off the chart)" * bool((inside != point).any()):
            right = inside[0] > limits[:, 0].mean()
            axes.annotate(
                name,
                inside,
                (-5 if right else 5, 5),
                textcoords="offset points",
                size=7,
                bbox={"facecolor": "w", "alpha": 0.7, "lw": 0, "pad": 1},
                ha="right" if right else "left",
            )
    if len(shown):
        label = f"{kind} patient, in the\ncolour of their light"
        label += f"\n(first {len(shown)} of {len(rows):,})" * (len(rows) > len(shown))
        handles += [
            Line2D([], [], ls="", marker="D", ms=5, mfc="w", mec="k", label=label),
            Line2D(
                [], [], color=GREY, lw=0.7, label="to the nearest training\npatient of each class"
            ),
        ]
    figure.legend(handles=handles, loc="outside right center")
    if len(predictions.saved.features) <= 2:
        axes.set_title("The feature space, and the light that a patient would get at each place")
    else:
        axes.set_title("A projection of the feature space, and the best light at each place")
    return figure


@styled
def distances(predictions: Predictions, _: Performance) -> Figure:
    """The distributions behind Table 1."""
    model = predictions.saved.model
    figure = Figure((PAGE_WIDTH, 4.2))
    panels = figure.subplots(2, 2, sharex=True)
    bins = np.linspace(0, model.spacing.max() or 1, 41).tolist()
    for (source, target), axes in np.ndenumerate(panels):
        own = model.spacing[model.positive == source, target]
        axes.hist(own, bins, color=CLASS_STYLES[source]["color"])
        axes.set_title(f"from {RISKS[source]} to {RISKS[target]} (median {np.median(own):.2f})")
        axes.yaxis.get_major_locator().set_params(integer=True)
        if source == target:
            for cutoff, colour, dash in zip(
                model.options.cutoffs, (AMBER, RED), ("--", "-"), strict=True
            ):
                label = f"distance_light turns {colour} (percentile {cutoff:g})"
                axes.axvline(np.percentile(own, cutoff), color=INK[colour], ls=dash, label=label)
    panels[0, 0].legend()
    k = model.options.neighbours
    nearest = "nearest training patient" if k == 1 else f"{k} nearest, on average"
    for axes in panels[1]:
        axes.set_xlabel(f"Manhattan distance to the {nearest}")
    for axes in panels[:, 0]:
        axes.set_ylabel("training patients")
    return figure


@styled
def calibration(predictions: Predictions, performance: Performance) -> Figure:
    figure = Figure((PAGE_WIDTH / 2 + 0.4, 4))
    axes = figure.subplots()
    axes.axline((0, 0), slope=1, color="k", lw=0.6, ls=":", label="perfect calibration")
    for (name, groups), colour in zip(performance.calibration.items(), _SET_COLOURS, strict=False):
        _rates(axes, [mean for mean, _ in groups], [rate for _, rate in groups], colour, name)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), title="Calibration, with 95% intervals")
    axes.set(xlabel="predicted probability of high risk", ylabel="patients who were high risk")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper left")
    return figure


@styled
def lights(predictions: Predictions, performance: Performance) -> Figure:
    """How often the model was wrong under each colour, for both kinds of light."""
    kinds = {kind: sets for kind, sets in performance.errors.items() if sets}
    figure = Figure((PAGE_WIDTH, 3.2))
    panels = figure.subplots(1, len(kinds), sharey=True, squeeze=False)[0]
    colour_of = dict(zip(performance.estimates, _SET_COLOURS, strict=False))
    titles = {
        "light": "light: shown to clinicians",
        "distance_light": "distance_light: the paper's",
    }
    for axes, (kind, sets) in zip(panels, kinds.items(), strict=True):
        for i, colour in enumerate(COLOURS):
            axes.axvspan(i - 0.5, i + 0.5, color=TINT[colour], lw=0)
        for i, (name, rates) in enumerate(sets.items()):
            places = np.arange(3) + (i - (len(sets) - 1) / 2) * 0.32
            _rates(axes, places.tolist(), list(rates.values()), colour_of[name], name)
            for x, rate in zip(places, rates.values(), strict=True):
                axes.text(x, 1.06, f"{rate.count:,.0f}", ha="center", size=6, color=colour_of[name])
        limit = predictions.saved.model.options.max_error
        axes.axhline(limit, color="k", lw=0.6, ls=":", label="limit for green")
        axes.set(xlim=(-0.5, 2.5), ylim=(-0.02, 1.14), title=titles[kind])
        axes.set_xticks(range(3), COLOURS)
        axes.set_yticks(
            [0, 0.2, 0.4, 0.6, 0.8, 1, 1.075], [*(f"{n}%" for n in range(0, 101, 20)), "patients"]
        )
    panels[0].set_ylabel("wrong predictions, with 95% interval")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def _rates(axes: Axes, x: list[float], rates: list[Rate], colour: str, label: str) -> None:
    axes.vlines(x, *np.transpose([rate.interval for rate in rates]), color=colour, lw=0.9)
    axes.plot(x, [rate.share for rate in rates], "o", ms=4, color=colour, label=label)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


FIGURES = {draw.__name__: draw for draw in (feature_space, distances, calibration, lights)}
