"""From a CSV, TSV or Excel file to rows of text, within the size limits."""

import csv
import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from isal import igzip, isal_zlib

from howsure.errors import DAMAGED, InputError

MAX_BYTES = 2**30
MAX_ROWS = 2_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 50_000_000

SEPARATORS = "\t;,|"
_SHEET_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"')


class MergedCell(NamedTuple):
    first_row: int
    column_index: int
    text: str


@dataclass(frozen=True)
class Source:
    """One way to see a file as rows: a sheet of a workbook, or text split at one separator."""

    rows: Callable[[], Iterator[list[str]]]
    height: int
    separator: str = ""
    sheet: str = ""
    merged_cells: dict[int, list[MergedCell]] = field(default_factory=dict)
    """By row number: the cells that reach into that row from above."""


def sources(path: Path) -> list[Source]:
    try:
        return _sheets(path) if path.suffix.lower() == ".xlsx" else _splits(path)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except IsADirectoryError:
        raise InputError(f"{path}: is a folder, but a table is needed") from None
    except (OSError, EOFError, isal_zlib.error, zipfile.BadZipFile) as error:  # type: ignore[misc]
        raise _damaged(path, error) from error


def check_size(path: Path, rows: int, columns: int) -> None:
    _check(path, rows, MAX_ROWS, "rows")
    _check(path, columns, MAX_COLUMNS, "columns")
    _check(path, rows * columns, MAX_CELLS, "cells")


def _check(path: Path, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InputError(f"{path}: is above the limit of {limit:,} {unit} for a table")


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"{path}: {DAMAGED} ({error})")


def _splits(path: Path) -> list[Source]:
    _check(path, path.stat().st_size, MAX_BYTES, "bytes")
    with igzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    _check(path, len(content), MAX_BYTES, "bytes")
    if b"\0" in content:
        raise _not_utf8(path)
    height = content.count(b"\n") or content.count(b"\r")
    return [Source(partial(_split, path, content, s), height, separator=s) for s in SEPARATORS]


def _split(path: Path, content: bytes, separator: str) -> Iterator[list[str]]:
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", newline="")
    try:
        yield from csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    except UnicodeDecodeError:
        raise _not_utf8(path) from None


def _not_utf8(path: Path) -> InputError:
    return InputError(f'{path}: is not UTF-8 text. Save it as "CSV UTF-8" or as .xlsx')


def _sheets(path: Path) -> list[Source]:
    import python_calamine as calamine

    _check_workbook(path)
    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
            sheets = [
                book.get_sheet_by_name(sheet.name, load_merged_cells=True)
                for sheet in book.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
                and sheet.typ == calamine.SheetTypeEnum.WorkSheet
            ]
            cells = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}
            merged = {sheet.name: sheet.merged_cell_ranges or [] for sheet in sheets}
    except calamine.CalamineError as error:
        raise _damaged(path, error) from error
    return [
        Source(partial(_texts, rows), len(rows), "", name, _index_merged_cells(rows, merged[name]))
        for name, rows in cells.items()
    ]


def _index_merged_cells(
    rows: list[list], ranges: Sequence[tuple[tuple[int, int], tuple[int, int]]]
) -> dict[int, list[MergedCell]]:
    """Only cells merged down one column: a range that spans columns is a title or a heading."""
    by_row = defaultdict(list)
    for (top, left), (bottom, right) in ranges:
        if left == right and top < len(rows) and left < len(rows[top]):
            cell = MergedCell(top + 1, left, next(_texts([rows[top]]))[left])
            for index in range(top + 1, min(bottom + 1, len(rows))):
                by_row[index + 1].append(cell)
    return by_row


def _check_workbook(path: Path) -> None:
    """Refuse a large workbook from its headers: a sheet is loaded whole, empty cells and all."""
    with zipfile.ZipFile(path) as archive:
        _check(path, sum(part.file_size for part in archive.infolist()), MAX_BYTES, "bytes")
        for name in archive.namelist():
            with archive.open(name) as part:
                extent = _SHEET_EXTENT.search(part.read(4096))
            if extent:
                columns = sum((letter - 64) * 26**i for i, letter in enumerate(extent[1][::-1]))
                check_size(path, int(extent[2]), columns)


def _texts(rows: list[list]) -> Iterator[list[str]]:
    for row in rows:
        # Excel holds every number as a float, and shows the id 7 without ".0".
        yield [repr(c).removesuffix(".0") if type(c) is float else str(c) for c in row]
