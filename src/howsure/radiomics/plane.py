"""The feature space as a picture, which the figures and the patients' pages share."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from howsure import evidence
from howsure.evidence import AMBER, COLOURS, GREEN, RED
from howsure.plotting import BLUE
from howsure.radiomics.model import TOSS_UP
from howsure.radiomics.saved import SavedModel
from howsure.radiomics.wording import RISKS

INK = {GREEN: "#007A58", AMBER: "#E69F00", RED: "#B3261E"}
# Green is bluish and red darker than amber, so that colour-blind readers can tell the zones apart.
TINT = {GREEN: "#9FDAD3", AMBER: "#FDF1C4", RED: "#F2BDB0"}
CLASS_STYLES: tuple[dict, dict] = (
    {"color": BLUE, "marker": "o"},
    {"color": "#6A2C70", "marker": "^"},
)


@dataclass(frozen=True)
class Plane:
    """The feature space as two axes.

    Two features are the axes. One is drawn against the probability. More are projected on the
    model's log odds, which keeps the decision boundary exact, and the widest direction across it.
    """

    saved: SavedModel
    place: Callable[[np.ndarray], np.ndarray]  # rows × features to rows × 2
    labels: list[str]

    @classmethod
    def of(cls, saved: SavedModel) -> "Plane":
        risk, names = saved.model.risk, saved.features

        def filled(values: np.ndarray) -> np.ndarray:
            return np.where(np.isnan(values), risk.median, values)

        if len(names) == 1:
            labels = [names[0], "probability of high risk"]
            return cls(saved, lambda v: np.c_[filled(v), risk.probability(v)], labels)
        if len(names) == 2:
            return cls(saved, filled, names)
        scaled, along = risk.standardise(saved.model.values), risk.coefficients
        rest = scaled - np.outer(scaled @ along, along) / (along @ along or 1)
        axes = np.c_[along, np.linalg.svd(rest, full_matrices=False)[2][0]]
        labels = [
            f"projection of {len(names)} features: the model's log odds of high risk",
            "projection: the widest other direction",
        ]
        return cls(saved, lambda v: risk.standardise(v) @ axes + (risk.intercept, 0), labels)

    def limits(self, others: np.ndarray) -> np.ndarray:
        """[low, high] × axis: around the training rows, and `others` that are not far outside."""
        points = self.place(self.saved.model.values)
        low, high = points.min(axis=0), points.max(axis=0)
        span = np.where(high > low, high - low, 1)
        points = np.vstack([points, self.place(others).clip(low - span, high + span)])
        return np.array([points.min(axis=0) - span / 8, points.max(axis=0) + span / 8])

    def draw(self, axes: Axes, limits: np.ndarray) -> list[Line2D | Patch]:
        """Draw the light's zones, the boundary and the training rows. Gives a legend's handles."""
        model, width = self.saved.model, len(self.saved.features)
        x, y = np.meshgrid(*np.linspace(limits[0], limits[1], 360).T)
        if width <= 2:
            result = model.assess(np.c_[x.ravel(), y.ravel()][:, :width])
            probability, light = result.probability, result.light
        else:  # distances cannot be read off a projection, so only the probability counts here
            probability = (1 + np.tanh(x.ravel() / 2)) / 2
            is_positive = probability >= model.risk.threshold
            sure = np.where(is_positive, probability, 1 - probability)
            red = (sure < TOSS_UP) | (not model.beats_chance)
            light = evidence.colours(sure, red, model.get_green_cutoffs(is_positive))
        zones = ((light != GREEN) * 1 + (light == RED)).reshape(x.shape)
        tints = ListedColormap([TINT[colour] for colour in COLOURS])
        extent = tuple(limits.T.ravel())
        axes.imshow(
            zones,
            tints,
            aspect="auto",
            origin="lower",
            extent=extent,
            vmin=0,
            vmax=2,
            interpolation="nearest",
        )
        if probability.min() < model.risk.threshold < probability.max():
            level = [model.risk.threshold]
            axes.contour(
                x,
                y,
                probability.reshape(x.shape),
                level,
                colors="k",
                linewidths=0.9,
                linestyles="--",
            )
        points = self.place(model.values)
        size = float(np.clip(50 / len(points) ** 0.5, 1, 4))
        handles: list[Line2D | Patch] = []
        for c, style in enumerate(CLASS_STYLES):
            label = f"training, {RISKS[c]}"
            own = points[model.positive == c].T
            handles += axes.plot(*own, ls="", ms=size, mew=0, label=label, **style)
        across, up = textwrap.fill(self.labels[0], 64), textwrap.fill(self.labels[1], 38)
        axes.set(xlim=limits[:, 0], ylim=limits[:, 1], xlabel=across, ylabel=up)
        zone = "zone" if width <= 2 else "at best"
        return [
            *handles,
            Line2D([], [], color="k", lw=0.9, ls="--", label="decision boundary"),
            *(Patch(color=TINT[c], label=f"{c} {zone}") for c in COLOURS if (light == c).any()),
        ]
