"""Finding the header in a file's rows, and gathering the cells below it into columns."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from howsure.errors import InputError
from howsure.files import StrPath
from howsure.tables.cells import JOIN, fold, unguard
from howsure.tables.sources import Source, check_size, sources
from howsure.tables.table import Table, no_such_column

HEADER_WITHIN = 50  # rows that are not empty
_CELLS_AT_ONCE = 200_000
_SUMMARIES = {"total", "totals", "grand total", "sum", "average", "mean"}

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class _Header:
    source: Source
    row: int
    cells: list[str]
    matches: int
    """How many of the expected columns it names."""
    support: int
    """How many of the first rows have its number of cells."""


def read_table(path: StrPath, expect: Sequence[str] = ()) -> Table:
    """Read a CSV or TSV file, gzipped or not, or an .xlsx workbook.

    `expect` names columns that must exist, in any letter case. They also settle which row is the
    header, which separator is meant, and which sheet holds the table.
    """
    path = Path(path)
    header = _choose_header(path, {fold(name) for name in expect})
    check_size(path, header.source.height, len(header.cells))
    names = [unguard(cell.strip()) for cell in header.cells]
    present = set(map(fold, names))
    if missing := [name for name in expect if fold(name) not in present]:
        raise InputError(*(no_such_column(path, name, names) for name in missing))
    _refuse_repeats(path, header.row, names)
    rows, columns = _gather(path, header)
    # A column with no name, such as the row numbers that pandas and R write, cannot be asked for.
    cells = {name: column for name, column in zip(names, columns, strict=False) if name}
    table = Table(path, rows, cells, header.source.separator)
    for name in expect:
        table.find(name)  # raises if it fits two columns
    return table


def _choose_header(path: Path, expect: set[str]) -> _Header:
    options = sources(path)
    headers = [header for source in options if (header := _find_header(source, expect))]
    if not headers:
        for source in options:
            next(_filled_rows(path, source), None)  # raises if quotation marks are the cause
        raise InputError(f"{path}: is empty")
    best = max(headers, key=lambda header: (header.matches, header.support))
    rivals = [h.source.sheet for h in headers if h.matches == len(expect) and h.support > 1]
    if best.source.sheet and len(rivals) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(map(repr, rivals))} could each be the table. "
            "Hide the others, or save that sheet as a file of its own"
        )
    return best


def _find_header(source: Source, expect: set[str]) -> _Header | None:
    """The first row with the most expected names. Failing that, the first that is no title."""
    top: list[Row] = []
    with suppress(csv.Error):  # the wrong separator, or a fault that the full read reports
        filled = (row for row in enumerate(source.rows(), 1) if "".join(row[1]).strip())
        top.extend(islice(filled, HEADER_WITHIN))
    if not top:
        return None
    # The first cell always counts, because a column of row numbers often has no name.
    widths = [1 + sum(bool(cell.strip()) for cell in cells[1:]) for _, cells in top]
    ranks = [
        (len(expect.intersection(map(fold, cells))) if expect else 0, 3 * width > 2 * max(widths))
        for (_, cells), width in zip(top, widths, strict=True)
    ]
    at = ranks.index(max(ranks))
    number, cells = top[at]
    support = sum(len(row) == len(cells) for _, row in top[at:]) if widths[at] > 1 else 0
    return _Header(source, number, cells, ranks[at][0], support)


def _refuse_repeats(path: Path, row: int, names: list[str]) -> None:
    problems = [
        f"{path}: the header (row {row}) has {name!r} {count} times, in columns "
        f"{', '.join(str(i) for i, other in enumerate(names, 1) if other == name)}. "
        "Give each column its own name"
        for name, count in Counter(filter(None, names)).most_common(10)
        if count > 1
    ]
    if problems:
        raise InputError(*problems)


def _gather(path: Path, header: _Header) -> tuple[list[int], list[str]]:
    """Each row's number, and each column's cells as one string, a quarter the size of a list."""
    numbers: list[int] = []
    blocks = []
    body = _body(path, header)
    while block := list(islice(body, _CELLS_AT_ONCE // len(header.cells) + 1)):
        numbers += [number for number, _ in block]
        columns = zip(*(cells for _, cells in block), strict=True)
        blocks.append([JOIN.join(map(str.strip, column)) for column in columns])
    if not numbers:
        raise InputError(f"{path}: has no rows below its header (row {header.row})")
    return numbers, [JOIN.join(parts) for parts in zip(*blocks, strict=True)]


def _body(path: Path, header: _Header) -> Iterator[Row]:
    """The rows below the header. They may differ from it only by a separator that ends them all."""
    named = max(i for i, cell in enumerate(header.cells, 1) if cell.strip())
    first: Row | None = None
    for row in _filled_rows(path, header.source):
        number, cells = row
        if number <= header.row:
            continue
        for merged in header.source.merged_cells.get(number, ()):
            if merged.first_row > header.row:  # such as a patient's id over their visits
                cells[merged.column_index] = merged.text
        first = first or row
        if len(cells) != len(first[1]):
            raise _ragged(path, header, row if len(cells) != len(header.cells) else first)
        if len(cells) < named or "".join(cells[len(header.cells) :]).strip():
            raise _ragged(path, header, row)
        if cells == header.cells:
            raise InputError(f"{path}: row {number} repeats the header. Remove that row")
        yield row
    if first:
        _refuse_summary(path, row)


def _refuse_summary(path: Path, last: Row) -> None:
    """A closing row of totals would pass for a patient."""
    number, cells = last
    label, *others = filter(None, map(str.strip, cells))
    if fold(label).rstrip(":") in _SUMMARIES and not any(cell[0].isalpha() for cell in others):
        raise InputError(f"{path}: row {number} ({label!r}) sums up the others. Remove that row")


def _ragged(path: Path, header: _Header, row: Row) -> InputError:
    number, cells = row
    advice = (
        f"A cell that holds {header.source.separator!r} needs quotation marks around it"
        if len(cells) > len(header.cells)
        else "Give it a cell for each column, even an empty one, or remove it if it is a note"
    )
    return InputError(
        f"{path}: row {number} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header "
        f"(row {header.row}) has {len(header.cells)}. {advice}"
    )


def _filled_rows(path: Path, source: Source) -> Iterator[Row]:
    number = 0
    try:
        for number, cells in enumerate(source.rows(), 1):
            if any(map(str.strip, cells)):
                yield number, cells
    except csv.Error as error:
        raise InputError(
            f"{path}: row {number + 1} has a quotation mark that is misplaced or never closed "
            f"({error})"
        ) from None
