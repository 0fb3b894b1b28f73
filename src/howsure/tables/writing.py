"""Writing results as TSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from howsure.files import StrPath, atomic
from howsure.tables.cells import guard

if TYPE_CHECKING:
    import pandas as pd

# Spreadsheets may split at commas and semicolons too, and start a formula in mid-cell.
_NEEDS_QUOTES = re.compile(r'[\t\r\n"]|[,;]\s*[=+\-@]')
_CELLS_AT_ONCE = 1_000_000


def write_table(path: StrPath, frame: "pd.DataFrame") -> None:
    """Write `frame` without its index. Numbers keep every digit; a missing value is empty."""
    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        file.writelines(_blocks(frame))


def format_table(frame: "pd.DataFrame") -> str:
    """The text that `write_table` writes."""
    return "".join(_blocks(frame))


def _blocks(frame: "pd.DataFrame") -> Iterator[str]:
    yield "\t".join(_quote(str(name)) for name in frame.columns) + "\n"
    step = _CELLS_AT_ONCE // max(frame.shape[1], 1) + 1
    for start in range(0, len(frame), step):
        columns = [_cells(column) for _, column in frame.iloc[start : start + step].items()]
        yield "\n".join(map("\t".join, zip(*columns, strict=True))) + "\n"


def _cells(column: "pd.Series") -> list[str]:
    # As Python floats, single-precision values would gain nine digits of noise.
    cells = list(map(str, column.to_numpy() if column.dtype == "float32" else column.tolist()))
    if column.dtype.kind not in "biuf":
        quoted = {cell: _quote(cell) for cell in set(cells)}
        cells = [quoted[cell] for cell in cells]
    for i in column.isna().to_numpy().nonzero()[0]:
        cells[i] = ""
    return cells


def _quote(text: str) -> str:
    text = guard(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
