"""The paper's Fig. 1: one slice of a subject's map in every case."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle

from howsure.plotting import PAGE_WIDTH, SKY, styled

_COLUMNS = 5
_MARGIN = 0.08  # inches
_TITLE = 0.2


@styled
def draw_maps(
    cases: Mapping[str, np.ndarray],
    median: np.ndarray,
    iqr: np.ndarray,
    scan: np.ndarray,
    truth: np.ndarray | None,
    *,
    aspect: float,
    title: str,
    unit: str,
) -> Figure:
    """Slices are (x, y) in LPS, and are shown as radiologists do. `aspect` is a voxel's y ÷ x."""
    rows = math.ceil(len(cases) / _COLUMNS) + 1
    width = (PAGE_WIDTH - _MARGIN * (_COLUMNS + 3)) / _COLUMNS
    height = width * np.clip(aspect * scan.shape[1] / scan.shape[0], 0.5, 1.5)
    pitch = height + _TITLE + _MARGIN / 2
    # Placed by hand, in inches: a layout engine takes seconds over so many panels.
    figure = Figure(figsize=(PAGE_WIDTH, rows * pitch + 0.75))
    figure.set_layout_engine("none")
    page = np.tile(figure.get_size_inches(), 2)

    def place(row: int, column: float) -> np.ndarray:
        bottom = 0.3 + (rows - 1 - row) * pitch + 1.5 * _MARGIN * (row < rows - 1)
        return np.array([2 * _MARGIN + column * (width + _MARGIN), bottom, width, height])

    def panel(row: int, column: int, name: str) -> Axes:
        axes = figure.add_axes(tuple(place(row, column) / page))
        axes.set_axis_off()
        axes.set_title(name, pad=3, y=1)
        return axes

    highest = max(float(values.max()) for values in cases.values()) or 1

    def show(axes: Axes, values: np.ndarray) -> AxesImage:
        image = axes.imshow(
            values.T, "inferno", vmin=0, vmax=highest, aspect=aspect, interpolation="none"
        )
        if scan.any() and not scan.all():
            axes.contour(scan.T != 0, [0.5], colors=["#888888"], linewidths=0.3)
        return image

    for index, (name, values) in enumerate(cases.items()):
        show(panel(*divmod(index, _COLUMNS), f"{index + 1}  {name}"), values)
    show(panel(rows - 1, 0, "Median"), median)
    image = show(panel(rows - 1, 1, "Interquartile range"), iqr)
    _anatomy(panel(rows - 1, 2, "Scan" if truth is None else "Ground truth"), scan, truth, aspect)

    edge = _MARGIN * 0.7
    left, bottom, *_ = place(rows - 1, 0) - edge
    box = (3 * width + 2 * _MARGIN + 2 * edge, height + _TITLE + edge)
    inches = figure.dpi_scale_trans
    figure.add_artist(Rectangle((left, bottom), *box, fill=False, color="red", transform=inches))
    left, bottom, *_ = place(rows - 1, 3.25)
    bar = figure.add_axes(tuple(np.array([left, bottom + height / 2, 1.6 * width, 0.12]) / page))
    figure.colorbar(image, cax=bar, orientation="horizontal", label=unit)
    figure.suptitle(title, y=1 - 0.1 / page[1])
    return figure


def _anatomy(axes: Axes, scan: np.ndarray, truth: np.ndarray | None, aspect: float) -> None:
    darkest, brightest = np.percentile(scan, [0.5, 99.8])
    axes.imshow(scan.T, "gray", vmin=darkest, vmax=brightest, aspect=aspect, interpolation="none")
    if truth is not None and truth.any():
        axes.contourf(truth.T, [0.5, 1.5], colors=[SKY], alpha=0.4)
        axes.contour(truth.T, [0.5], colors=[SKY], linewidths=0.7)
    for letter, x, side in (("R", 0.02, "left"), ("L", 0.98, "right")):
        axes.text(x, 0.98, letter, color="white", ha=side, va="top", transform=axes.transAxes)
