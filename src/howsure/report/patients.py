"""The patients' printable pages, packed so that a thousand fit in the report."""

import base64
import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from howsure.radiomics.pages import page_names, with_short_ids
from howsure.report.sources import URGENCY
from howsure.report.tables import Table, patient_table

MOST_PAGES = 1000
_CHART = re.compile(r'(?<=href=")data:image/png;base64,[^"]*')  # the same on every page
_OUTLINES = re.compile(r'<svg class="outlines".*?</svg>', re.DOTALL)


@dataclass(frozen=True)
class Patients:
    table: Table
    pages: int
    """How many of the table's rows have a page: the first ones."""
    packed: str
    """Base64 of zlib of JSON: the chart, and each page as the pieces around it."""
    outlines: bool
    """Whether any page shows a lesion's outline."""


def patients(
    rows: pd.DataFrame, results: Path, part: str, limit: int | None, images: bool, size: float
) -> Patients:
    """`rows` are `part`'s predictions, of which up to `limit` have a page on disk."""
    rows = with_short_ids(rows).assign(page=pd.Series(page_names(rows, limit), dtype=object))
    keys = {
        "no_page": rows["page"].isna(),
        "old": rows["split"] != "new",
        "urgency": rows["light"].map(URGENCY).fillna(-1),
    }
    rows = rows.assign(**keys).sort_values(list(keys), kind="stable")
    chart, pages = "", []
    for name in rows["page"].dropna().head(MOST_PAGES):
        text = (results / part / "patients" / name).read_text("utf-8")
        chart = chart or "".join(_CHART.findall(text))
        pages.append(_CHART.split(text if images else _OUTLINES.sub("", text)))
    while len(packed := _packed(chart, pages)) > size and pages:
        del pages[int(0.95 * len(pages) * size / len(packed)) :]
    outlines = any(_OUTLINES.search(piece) for page in pages for piece in page)
    table = patient_table(rows, f"{part}/predictions.tsv")
    return Patients(table, len(pages), packed, outlines)


def _packed(chart: str, pages: list[list[str]]) -> str:
    content = json.dumps({"chart": chart, "pages": pages}).encode()
    return base64.b64encode(zlib.compress(content)).decode()
