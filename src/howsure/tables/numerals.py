"""Numbers as people write them: decimal commas, thousands separators, and words for "missing"."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from howsure.tables.cells import JOIN, PLAIN_NUMBER, unguard

FORMULA_ERRORS = frozenset(["#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"])
MISSING = FORMULA_ERRORS.union(
    ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "--", "–", "—"]
)

_EITHER = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")  # 1,234: a thousand, or about one
_GROUPED = re.compile(
    r"([+-]?[1-9][0-9]{0,2}([.,'’ \xa0\u202f])[0-9]{3}(?:\2[0-9]{3})*)(?:(?!\2)[.,]([0-9]+))?"
)


def _whole_cell(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\0[+\-−]?(?:{pattern})(?![^\0])")


# Cells in which a mark can only be the decimal one, and those where it can only group thousands.
_DECIMAL = {
    mark: _whole_cell(
        rf"(?![1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}(?![^\0]))"
        rf"(?:[0-9]*|[0-9]{{1,3}}(?:[^\0\w{mark}][0-9]{{3}})+)[{mark}][0-9]+(?:[eE][+-]?[0-9]+)?"
    )
    for mark in ".,"
}
_THOUSANDS = {
    mark: _whole_cell(rf"[0-9]{{1,3}}(?:[{mark}][0-9]{{3}})+(?:[{mark}][0-9]{{3}}|[{other}][0-9]+)")
    for mark, other in (".,", ",.")
}


def decimal_marks(columns: Iterable[str]) -> set[str]:
    """The marks that some cell shows, beyond doubt, to be decimal marks."""
    marks: set[str] = set()
    for column in columns:
        for mark in set(".,") - marks:
            if mark in column and _DECIMAL[mark].search(JOIN + column):
                marks.add(mark)
    return marks


def parse_column(column: str, marks: set[str]) -> tuple[np.ndarray, dict[int, str]]:
    """A column's numbers, NaN where missing, and what is wrong with each cell that is neither.

    `marks` are the decimal marks in use, which settle what 1,234 and 1.234 mean.
    """
    values = _parse_plain(column, marks)
    if values is not None:
        return values, {}
    thousands = {mark for mark in ".," if mark in column and _THOUSANDS[mark].search(JOIN + column)}
    cells = column.split(JOIN)
    values, faults = np.full(len(cells), np.nan), {}
    for i, cell in enumerate(cells):
        try:
            values[i] = _parse_cell(cell, marks, thousands)
        except ValueError as error:
            faults[i] = str(error)
    return values, faults


def mostly_numbers(column: str) -> bool:
    """Whether at least half of the cells that are not missing are numbers, in any spelling."""
    values = _parse_plain(column, {"," if "," in column else "."})
    if values is not None:
        return not np.isnan(values).all()
    cells = [cell for cell in map(_tidy, column.split(JOIN)) if cell.lower() not in MISSING]
    count = sum(
        bool(PLAIN_NUMBER.fullmatch(cell.replace(",", ".")) or _GROUPED.fullmatch(cell))
        for cell in cells
    )
    return 0 < len(cells) <= 2 * count


def _parse_plain(column: str, marks: set[str]) -> np.ndarray | None:
    """The quick way, for a column with one decimal mark and nothing unusual."""
    if marks == {","} and "." not in column:
        column = column.replace(",", ".")
    elif "." not in marks and "." in column:
        return None
    if column.isascii() and "_" not in column:  # float() takes 1_2 for twelve
        with suppress(ValueError):
            values = np.array([cell or "nan" for cell in column.split(JOIN)], dtype=float)
            return None if np.isinf(values).any() else values
    return None


def _tidy(cell: str) -> str:
    return unguard(cell).replace("−", "-")


def _parse_cell(cell: str, marks: set[str], thousands: set[str]) -> float:
    text = _tidy(cell)
    if text.lower() in MISSING:
        return math.nan
    either = _EITHER.fullmatch(text)
    if either and either[1] not in thousands:
        if not (marks == {","} if either[1] == "," else "." in marks):
            whole, part = text.split(either[1])
            raise ValueError(
                f"could mean {whole}{part} or {whole}.{part}0, and the other cells do not "
                "settle it. Write the one that you mean"
            )
    elif grouped := _GROUPED.fullmatch(text):
        text = f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"
    text = text.replace(",", ".")
    if not PLAIN_NUMBER.fullmatch(text) or math.isinf(float(text)):
        raise ValueError("is not a number. Correct it, or leave the cell empty")
    return float(text)
