"""Each row's outcome and split, from the cohort's table or from a second one joined by id."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from howsure.amounts import some
from howsure.errors import InputError
from howsure.radiomics.patients import read_ids, rows_text
from howsure.tables import Table
from howsure.tables.cells import PLAIN_NUMBER, SPLITS, fold

UNKNOWN = -1
_NO_OUTCOME = {"", "na", "n/a", "#n/a", "<na>", "nan", "null"}
_SPLITS = SPLITS | {"new": "new"}
# YAML reads an unquoted yes or no as a boolean.
_BOOLEANS = {True: {"true", "yes", "on"}, False: {"false", "no", "off"}}


@dataclass(frozen=True)
class Column:
    """A cell for each of the cohort's rows, and the row of `path` where it stands."""

    path: Path
    name: str
    cells: list[str]
    rows: list[int]

    @classmethod
    def of(cls, table: Table, name: str) -> "Column":
        return cls(table.path, table.find(name) or name, table.text(name), table.rows)

    def __str__(self) -> str:
        return f"{self.path}: column {self.name!r}"

    def where(self, cells: set[str]) -> str:
        pairs = zip(self.rows, self.cells, strict=True)
        return rows_text(sorted({row for row, cell in pairs if cell in cells}))


@dataclass(frozen=True)
class Join:
    """A second table's rows for each id."""

    table: Table
    rows: dict[str, list[int]]  # from 0, by folded id
    typed: list[str]  # its ids
    ids: list[str]  # the cohort's

    @classmethod
    def of(cls, table: Table, id_column: str, ids: list[str]) -> "Join":
        typed = read_ids(table, id_column)
        rows = defaultdict(list)
        for row, name in enumerate(typed):
            rows[fold(name)].append(row)
        if not any(fold(name) in rows for name in ids):
            raise InputError(
                f"{table.path}: no id in column {id_column!r} ({some(typed[:3])}) is one of the "
                f"cohort's ({some(ids[:3])}). Check `radiomics.id` and `radiomics.outcomes_id`"
            )
        return cls(table, dict(rows), typed, ids)

    @property
    def notes(self) -> dict[str, list[str]]:
        cohort = set(map(fold, self.ids))
        return {
            "ids in the table of outcomes that are not in the cohort": [
                self.typed[rows[0]] for name, rows in self.rows.items() if name not in cohort
            ],
            "ids that the table of outcomes repeats, with the same outcome": [
                self.typed[rows[0]] for rows in self.rows.values() if len(rows) > 1
            ],
        }

    def column(self, name: str) -> Column:
        own = Column.of(self.table, name)
        if clashes := [r for r in self.rows.values() if len({_key(own.cells[i]) for i in r}) > 1]:
            raise InputError(
                *(
                    f"{own} differs between {rows_text([own.rows[i] for i in rows])}, which have "
                    f"the same id, {self.typed[rows[0]]!r}"
                    for rows in clashes
                )
            )
        found = [self.rows.get(fold(patient)) for patient in self.ids]
        cells = [own.cells[rows[0]] if rows else "" for rows in found]
        return Column(own.path, own.name, cells, [own.rows[r[0]] if r else 0 for r in found])


def classify(column: Column, positive: object, negative: object) -> tuple[np.ndarray, list[str]]:
    """0, 1 or UNKNOWN for each row, and the two classes as the table most often spells them."""
    spellings: dict[str, list[str]] = defaultdict(list)
    counts = Counter(column.cells)
    for cell, _ in counts.most_common():
        spellings[_key(cell)].append(cell)
    ups, downs = _keys(positive), _keys(negative)
    present = sorted(set(spellings) - (_NO_OUTCOME - ups - downs))
    total = {key: sum(counts[cell] for cell in spellings[key]) for key in present}
    values = some([f"{spellings[key][0]!r} ({total[key]})" for key in present], 8)
    if not present:
        raise InputError(f"{column} is empty, but a model needs outcomes")
    if len(present) < 2:
        raise InputError(f"{column} has one class only, but a model needs two. It holds {values}")
    if ups & downs:
        raise InputError("config: `radiomics.positive` and `radiomics.negative` share a value")
    if positive is None:
        most_common = sorted(present, key=lambda key: -total[key])[:2]
        beside_negative = {"1.0"} & set(present) if downs else set()
        ups = (_infer_positive(set(most_common)) or beside_negative) - downs
        if not ups:
            raise InputError(
                f"{column} holds {values}. Set `radiomics.positive` to the value that means "
                "high risk"
            )
    if not ups & set(present):
        raise InputError(
            f"{column} never holds {positive!r}, the `radiomics.positive` that means high risk. "
            f"It holds {values}"
        )
    others = sorted(set(present) - ups, key=lambda key: -total[key])
    downs = downs or set(others[:1])
    if strays := {cell for key in others if key not in downs for cell in spellings[key]}:
        raise InputError(
            f"{column} holds more than two classes: {values}. Correct {column.where(strays)}, or "
            "list each class's values as `radiomics.positive` and `radiomics.negative`"
        )
    if not others:
        raise InputError(f"{column} has one class only: all of {values} are `radiomics.positive`")
    code = {key: int(key in ups) for key in present}
    of_cell = {cell: code.get(_key(cell), UNKNOWN) for cell in counts}
    names = ["/".join(spellings[key][0] for key in present if code[key] == c) for c in (0, 1)]
    return np.array([of_cell[cell] for cell in column.cells]), names


def _infer_positive(values: set[str]) -> set[str]:
    """The positive class, where the two most common values follow a convention."""
    conventions = (("0.0", "1.0"), ("-1.0", "1.0"), ("false", "true"), ("no", "yes"))
    return {positive for negative, positive in conventions if values == {negative, positive}}


def read_splits(column: Column, ids: list[str], known: np.ndarray) -> np.ndarray:
    """The split of each row whose outcome is `known`; the others are new."""
    splits = np.where(known, [_SPLITS.get(fold(cell), "") for cell in column.cells], "new")
    problems = []
    if (unnamed := np.flatnonzero(splits == "")).size:
        problems.append(
            f"{column} must say train, validation, test or new, but has "
            f"{column.cells[unnamed[0]]!r} in {rows_text([column.rows[i] for i in unnamed])}"
        )
    rows = defaultdict(list)
    for i in np.flatnonzero(known & (splits != "")):
        rows[fold(ids[i])].append(i)
    problems += [
        f"{column} puts patient {ids[own[0]]!r} in {' and '.join(sorted(set(splits[own])))} "
        f"({rows_text([column.rows[i] for i in own])}). A patient's rows must share one split"
        for own in rows.values()
        if len(own) > 1 and len(set(splits[own])) > 1
    ]
    if problems:
        raise InputError(*problems)
    return splits


def _key(cell: str) -> str:
    """What is left of an outcome when letter case and the spelling of a number do not count."""
    number = cell.replace(",", ".")
    return repr(float(number)) if PLAIN_NUMBER.fullmatch(number) else fold(cell)


def _keys(setting: object) -> set[str]:
    values = setting if isinstance(setting, list) else [] if setting is None else [setting]
    return set().union(*(_BOOLEANS[v] if isinstance(v, bool) else {_key(str(v))} for v in values))
