"""A table in memory. Cells stay as typed until a caller asks for numbers."""

from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

import numpy as np

from howsure.amounts import some
from howsure.errors import InputError
from howsure.tables.cells import JOIN, fold, unguard
from howsure.tables.numerals import decimal_marks, mostly_numbers, parse_column

_SHOWN = 10


class Table:
    def __init__(self, path: Path, rows: list[int], cells: dict[str, str], separator: str) -> None:
        self.path = path
        self.rows = rows
        """Each row's number, as a spreadsheet shows it."""
        self.columns = list(cells)
        self._cells = cells
        self._separator = separator  # empty for a workbook
        self._spellings: dict[str, list[str]] = {}
        for name in cells:
            self._spellings.setdefault(fold(name), []).append(name)

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, name: str) -> str | None:
        """The column of that name. Letter case counts only where it tells two columns apart."""
        if name in self._cells:
            return name
        found = self._spellings.get(fold(name), [])
        if len(found) > 1:
            raise InputError(
                f"{self.path}: {name!r} could be the column {' or '.join(map(repr, found))}. "
                "Spell it exactly as one of them, or rename the other"
            )
        return found[0] if found else None

    def text(self, name: str) -> list[str]:
        """A column's cells as typed, without outer spaces."""
        column = self._cells[self._require(name)]
        cells = column.split(JOIN)
        return list(map(unguard, cells)) if "'" in column else cells

    def numbers(self, names: Sequence[str]) -> np.ndarray:
        """Rows × names, with NaN for a missing value. Any other text is an InputError."""
        values = np.empty((len(self), len(names)))
        problems = []
        for i, name in enumerate(map(self._require, names)):
            column = self._cells[name]
            values[:, i], faults = parse_column(column, self._decimal_marks(column))
            if faults:
                problems.append(self._describe(name, faults))
            if len(problems) == _SHOWN:
                break
        if problems:
            raise InputError(*problems)
        return values

    def numeric_columns(self) -> list[str]:
        """The columns that hold mostly numbers. One with a stray word is still among them."""
        return [name for name, column in self._cells.items() if mostly_numbers(column)]

    def _require(self, name: str) -> str:
        found = self.find(name)
        if found is None:
            raise InputError(no_such_column(self.path, name, self.columns))
        return found

    def _decimal_marks(self, column: str) -> set[str]:
        if "." not in column and "," not in column:
            return set()
        marks = decimal_marks([column]) or self._marks_anywhere
        return marks if self._separator else marks | {"."}  # a workbook's numbers come with points

    @cached_property
    def _marks_anywhere(self) -> set[str]:
        # Semicolons come from places where 1.234 may well be a thousand.
        return decimal_marks(self._cells.values()) or (set() if self._separator == ";" else {"."})

    def _describe(self, name: str, faults: dict[int, str]) -> str:
        first, *others = faults
        problem = (
            f"{self.path}: column {name!r}, row {self.rows[first]}: "
            f"{self.text(name)[first][:60]!r} {faults[first]}"
        )
        if others:
            rows = some((self.rows[i] for i in others), _SHOWN)
            problem += f" (also row{'s' * (len(others) > 1)} {rows})"
        return problem


def no_such_column(path: Path, name: str, columns: Sequence[str]) -> str:
    folded = {fold(column): column for column in columns if column}
    close = get_close_matches(fold(name), folded, n=3) or [c for c in folded if fold(name) in c]
    hint = "The closest" if close else "Its columns"
    names = some([repr(folded[column][:60]) for column in close or folded], _SHOWN)
    return f"{path}: has no column {name!r}. {hint}: {names}"
