"""A printable page for each patient, and one page on the model that links to them."""

import base64
import io
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from howsure.amounts import some
from howsure.errors import InputError
from howsure.files import StrPath, atomic
from howsure.fingerprints import digest
from howsure.plotting import styled
from howsure.privacy import for_a_page, short_names
from howsure.radiomics import distances, wording
from howsure.radiomics.performance import CROSS_VALIDATION, Performance
from howsure.radiomics.plane import CLASS_STYLES, INK, TINT, Plane
from howsure.radiomics.predictions import Predictions

_CHART_INCHES = np.array([4.2, 3.0])
_TEMPLATES = Environment(
    loader=PackageLoader("howsure.radiomics"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=for_a_page,
)
_TEMPLATES.globals |= {"wording": wording, "INK": INK, "TINT": TINT, "STYLES": CLASS_STYLES}
_TEMPLATES.filters |= {
    "percent": lambda p: "under 1%" if p < 0.01 else "over 99%" if p > 0.99 else f"{p:.0%}",
    "number": lambda x: (
        "missing" if np.isnan(x) else f"{x:,.0f}" if 1e3 <= abs(x) < 1e9 else f"{x:.3g}"
    ),
    "fixed": lambda x: "" if np.isnan(x) else "∞" if np.isinf(x) else f"{x:.2f}",
}


def write_patient_pages(
    folder: StrPath,
    predictions: Predictions,
    performance: Performance | None = None,
    limit: int | None = None,
) -> dict[int, str]:
    """Write pages for up to `limit` rows, new patients first. Gives each row's file name."""
    saved, table, result = predictions.saved, predictions.table, predictions.result
    model = saved.model
    names = page_names(table, limit)
    table, training_ids = with_short_ids(table), short_names(saved.training_ids or [])
    chart = _Chart(Plane.of(saved))
    errors = performance.errors["light"] if performance else {CROSS_VALIDATION: model.errors}
    position = {row: i for i, row in enumerate(predictions.assessed.tolist())}
    Path(folder).mkdir(parents=True, exist_ok=True)
    for row, name in names.items():
        details: dict[str, Any] = {}
        if (i := position.get(row)) is not None:
            values, nearest = predictions.values[row], result.nearest[i]
            details = {
                "called": int(result.called[i]),
                "final": int(result.final[i]),
                "why": predictions.reasons[i],
                "nearest": [training_ids[n] if training_ids else f"no. {n + 1}" for n in nearest],
                "features": list(zip(saved.features, values, *model.values[nearest], strict=True)),
                "chart": chart,
                "marks": chart.marks(np.vstack([values, model.values[nearest]])),
            }
            if predictions.outlines and i in predictions.spreads:
                details |= {"spread": predictions.spreads[i], "outlines": predictions.outlines[row]}
        _render(
            Path(folder) / name,
            "patient.html",
            saved=saved,
            row=table.iloc[row],
            errors=errors,
            **details,
        )
    return names


def check_no_other_pages(directory: Path, patients: pd.DataFrame) -> None:
    """Refuse a directory in which other patients' pages would stay beside these."""
    names = set(page_names(patients, None).values())
    if others := sorted({path.name for path in directory.glob("*.html")} - names):
        raise InputError(
            f"{directory}: holds other pages ({some(others, 3)}), which could be taken for these "
            "patients'. Give --pages a new directory"
        )


def write_index(
    path: StrPath,
    predictions: Predictions,
    performance: Performance,
    links: dict[int, str],
    notes: dict[str, list[str]],
) -> None:
    """The model's page. `links` has the address of each row's page, from this one."""
    model, table = predictions.saved.model, with_short_ids(predictions.table)
    _render(
        Path(path),
        "index.html",
        saved=predictions.saved,
        performance=performance,
        errors=performance.errors["light"],
        table_1=distances.summary(model.spacing, model.positive),
        rows=[(link, table.iloc[row]) for row, link in links.items()],
        total=len(predictions.table),
        notes=notes,
    )


def with_short_ids(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(id=short_names(table["id"].tolist()))


def page_names(table: pd.DataFrame, limit: int | None) -> dict[int, str]:
    """The file of each row of the predictions that gets a page."""
    rows = np.argsort((table["split"] != "new").to_numpy(), kind="stable")[:limit]
    return dict(zip(rows.tolist(), file_names(table["id"].iloc[rows].tolist()), strict=True))


def file_names(ids: list[str]) -> list[str]:
    """A plain file name for each row, all different even where letter case does not count."""
    seen: Counter[str] = Counter()
    names = []
    for name in ids:
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:60] or "patient"
        stem += f"~{digest(name)[:8]}" * (stem != name)
        seen[stem.lower()] += 1
        names.append(f"{stem}{f'~{seen[stem.lower()]}' * (seen[stem.lower()] > 1)}.html")
    return names


class _Chart:
    """The feature space, drawn once. Each page lays its own patient over it, as SVG."""

    @styled
    def __init__(self, plane: Plane) -> None:
        self.plane = plane
        figure = Figure((_CHART_INCHES[0], _CHART_INCHES[1]))
        axes = figure.subplots()
        self.limits = plane.limits(plane.saved.model.values[:0])
        handles = plane.draw(axes, self.limits)
        for axis in (axes.xaxis, axes.yaxis):
            axis.label.set_fontsize(7)
        figure.legend(handles=handles, loc="outside lower center", ncols=3, fontsize=6.5)
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=170)
        self.png = base64.b64encode(picture.getvalue()).decode()
        self.size = 100 * _CHART_INCHES
        self._box = axes.get_position().get_points()

    def marks(self, values: np.ndarray) -> dict[str, Any]:
        """Where rows lie in the picture, from its top left. One outside is put on the edge."""
        across = (self.plane.place(values) - self.limits[0]) / np.ptp(self.limits, axis=0)
        places = self._box[0] + across.clip(0, 1) * np.ptp(self._box, axis=0)
        places[:, 1] = 1 - places[:, 1]
        return {
            "points": (places * self.size).round(1),
            "outside": np.abs(across - 0.5).max() > 0.5,
        }


def _render(path: Path, template: str, **content: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(_TEMPLATES.get_template(template).render(content), encoding="utf-8")
