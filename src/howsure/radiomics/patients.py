"""A table of patients: their ids, and their features or the scans to measure them from."""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from howsure.amounts import some
from howsure.errors import InputError, Problems
from howsure.files import StrPath
from howsure.radiomics import scans
from howsure.radiomics.feature_names import (
    PYRADIOMICS_FEATURE,
    find_feature_column,
    select_candidates,
)
from howsure.radiomics.features import FEATURES
from howsure.radiomics.scans import Measurement, Scan
from howsure.tables import Table, read_table
from howsure.tables.cells import fold
from howsure.tables.numerals import FORMULA_ERRORS

RECORD_COLUMN = "extraction"
_PYRADIOMICS_SETTINGS = "diagnostics_Configuration_Settings"
_NEVER_A_FEATURE = re.compile(r"diagnostics_|unnamed: \d+$", re.I)  # the second: row numbers


@dataclass(frozen=True)
class Patients:
    """Each list has an entry for each row of the table."""

    ids: list[str]
    names: list[str]  # of the features
    values: np.ndarray  # rows × names
    reasons: list[str]  # why a row cannot be assessed, or ""
    made_by: list[str]  # how a row's features were made, or "" where that is not known
    scans: dict[int, Scan]  # by row: those still to be measured
    sources: dict[int, Scan] = field(default_factory=dict)  # those that have been

    @property
    def records(self) -> list[str]:
        return sorted(set(self.made_by) - {""})

    def measured(self, measure: Callable[[Scan], Measurement]) -> "Patients":
        values, reasons = self.values.copy(), list(self.reasons)
        for row, scan in self.scans.items():
            result = measure(scan)
            if isinstance(result, str):
                reasons[row] = result
            else:
                values[row, :] = [
                    result.get(*pair) for pair in zip(self.names, values[row], strict=True)
                ]
        return replace(self, values=values, reasons=reasons, scans={}, sources=self.scans)

    def mask_values(self, missing_values: Sequence[float]) -> "Patients":
        """A copy with NaN for each number that stands for a missing value."""
        is_missing = np.isin(self.values, missing_values)
        return replace(self, values=np.where(is_missing, np.nan, self.values))

    def take(self, rows: np.ndarray, names: Sequence[str]) -> "Patients":
        """Some rows and features of patients who are already measured."""
        texts = np.array([self.ids, self.reasons, self.made_by], object)
        ids, reasons, made_by = texts[:, rows].tolist()
        values = self.values[rows][:, [self.names.index(name) for name in names]]
        sources = {i: self.sources[row] for i, row in enumerate(rows) if row in self.sources}
        return Patients(ids, list(names), values, reasons, made_by, {}, sources)


def _feature_names(table: Table, settings: dict) -> tuple[list[str], bool]:
    """The features to use or to choose from, and whether scans must be measured for them."""
    wanted = settings["features"]
    if isinstance(wanted, list):
        names = [find_feature_column(table, name) or name for name in wanted]
        measure = has_scans(table) and not all(map(table.find, names))
        names = [fold(n) if measure and fold(n) in FEATURES else n for n in names]
        reserved = _reserved(table, settings)
        if clash := [name for name in names if name in reserved or names.count(name) > 1]:
            raise InputError(
                f"{table.path}: column {clash[0]!r} is in `radiomics.features` twice, or is also "
                "the id, the outcome or the split"
            )
        return names, measure
    pool = numeric_columns(table, settings)
    made = any(map(PYRADIOMICS_FEATURE.search, pool)) or any(_made_by(table))
    if measure := has_scans(table) and not made:
        pool = [*FEATURES, *(name for name in pool if fold(name) not in FEATURES)]
    names = select_candidates(table, pool, settings["candidates"])
    if len(names) < wanted:
        raise InputError(
            f"{table.path}: `radiomics.features` asks for the best {wanted}, but there are "
            f"{len(names)} to choose from. Only columns named as image features are chosen "
            "unasked. "
            'List others as `radiomics.candidates`, or give ["*"] if none gives the outcome away'
        )
    return names, measure


def numeric_columns(table: Table, settings: dict) -> list[str]:
    """The numeric columns that are not the id, outcome, split or pyradiomics' diagnostics."""
    reserved = _reserved(table, settings)
    return [
        name
        for name in table.numeric_columns()
        if name not in reserved and not _NEVER_A_FEATURE.match(name)
    ]


def read_cohort(table: Table, settings: dict) -> tuple[Patients, list[str]]:
    """The cohort's patients, and the features to use or to choose from."""
    names, measure = _feature_names(table, settings)
    missing_values = settings["missing_values"] or ()
    if not measure:
        return _from_columns(table, settings["id"], names).mask_values(missing_values), names
    record = scans.record(settings["spacing"], settings["intensity_range"])
    every = [*FEATURES, *(name for name in names if name not in FEATURES)]
    patients = _from_scans(table, settings["id"], every, record, settings["contour"])
    return patients.mask_values(missing_values), names


def open_new(path: StrPath, id_column: str) -> tuple[Table, str]:
    """A table of new patients and its id column: the cohort's, or `id` as in features.tsv."""
    try:
        return read_table(path, [id_column]), id_column
    except InputError as error:
        try:
            return read_table(path, ["id"]), "id"
        except InputError:
            raise error from None


def read_new(
    table: Table, id_column: str, names: list[str], records: list[str], contour: str | None
) -> Patients:
    """New patients with a model's features, made in the way that its `records` describe."""
    columns = [find_feature_column(table, name) or name for name in names]
    if has_scans(table) and not all(map(table.find, columns)):
        try:
            scans.extraction_of(records)
        except InputError as error:
            missing = ", ".join(repr(name) for name in names if not table.find(name))
            raise InputError(f"{table.path}: has images but no column {missing}; {error}") from None
        return _from_scans(table, id_column, names, records[0], contour)
    patients = replace(_from_columns(table, id_column, columns), names=names)
    for index in np.flatnonzero(np.isnan(patients.values).any(axis=0)):
        for row, cell in enumerate(table.text(columns[index])):
            if cell.lower() in FORMULA_ERRORS:
                patients.reasons[row] = f"column {columns[index]!r} holds the error {cell}"
    expected = list(map(_parse_record, records))
    foreign = {r for r in patients.records if records and _parse_record(r) not in expected}
    for row, record in zip(table.rows, patients.made_by, strict=True):
        if record in foreign:
            raise InputError(
                f"{table.path}: the features in row {row} were made another way ({record}) than "
                f"the model's ({records[0]}). Make them again with the model's settings"
            )
    return patients


def _parse_record(record: str) -> object:
    """pyradiomics' settings as a dict, in which the order of the keys does not count."""
    try:
        return ast.literal_eval(record.removeprefix("pyradiomics "))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return record


def read_ids(table: Table, column: str) -> list[str]:
    ids = table.text(column)
    if empty := [row for row, name in zip(table.rows, ids, strict=True) if not name]:
        raise InputError(f"{table.path}: column {column!r} is empty in {rows_text(empty)}")
    return ids


def check_scans(patients: Patients) -> None:
    """Refuse missing files, and masks on another grid than their images, from the headers."""
    problems = Problems()
    for scan in dict.fromkeys(patients.scans.values()):
        from howsure.radiomics.lesions import check_pair

        with problems.collect():
            check_pair(Path(scan.image), Path(scan.mask))
    problems.raise_any()


def rows_text(rows: Sequence[int]) -> str:
    return f"row{'s' * (len(rows) > 1)} {some(rows, 8)}"


def _reserved(table: Table, settings: dict) -> set[str | None]:
    return {table.find(name) for name in (settings["id"], settings["outcome"], "split")}


def has_scans(table: Table) -> bool:
    return bool(table.find("image") and table.find("mask"))


def _made_by(table: Table) -> list[str]:
    if table.find(_PYRADIOMICS_SETTINGS):
        return [cell and f"pyradiomics {cell}" for cell in table.text(_PYRADIOMICS_SETTINGS)]
    if table.find(RECORD_COLUMN):
        return [cell if scans.is_record(cell) else "" for cell in table.text(RECORD_COLUMN)]
    return [""] * len(table)


def _from_columns(table: Table, id_column: str, names: list[str]) -> Patients:
    ids, values = _ids_and_numbers(table, id_column, names)
    made_by, reasons = _made_by(table), [""] * len(ids)
    if table.find("reason") and any(map(scans.is_record, set(made_by))):
        # In features.tsv, a lesion that could not be measured may still have columns such as age.
        lacking = np.isnan(values[:, [fold(name) in FEATURES for name in names]]).any(axis=1)
        reasons = np.where(lacking, table.text("reason"), "").tolist()
    return Patients(ids, names, values, reasons, made_by, {})


def _from_scans(
    table: Table, id_column: str, names: list[str], record: str, contour: str | None
) -> Patients:
    """Features that howsure measures are left missing. Others, such as age, come from the table."""
    given = [i for i, name in enumerate(names) if name not in FEATURES]
    if unknown := [names[i] for i in given if not table.find(names[i])]:
        raise InputError(
            f"{table.path}: has no column {', '.join(map(repr, unknown))}, and the features that "
            f"howsure measures from images are {', '.join(FEATURES)}"
        )
    values = np.full((len(table), len(names)), np.nan)
    ids, values[:, given] = _ids_and_numbers(table, id_column, [names[i] for i in given])
    contours = table.text("contour") if table.find("contour") else [""] * len(table)
    found, reasons = {}, [""] * len(table)
    for row, files in enumerate(zip(table.text("image"), table.text("mask"), strict=True)):
        if all(files):
            image, mask = (str(table.path.parent / Path(file).expanduser()) for file in files)
            found[row] = Scan(image, mask, contours[row] or contour)
        else:
            reasons[row] = f"row {table.rows[row]} names no {'mask' if files[0] else 'image'}"
    return Patients(ids, names, values, reasons, [record] * len(ids), found)


def _ids_and_numbers(
    table: Table, id_column: str, names: list[str]
) -> tuple[list[str], np.ndarray]:
    problems = Problems()
    with problems.collect():
        ids = read_ids(table, id_column)
    for name in names:
        if not table.find(name):
            with problems.collect():
                table.text(name)  # raises, and suggests the closest names
    with problems.collect():
        values = table.numbers(list(filter(table.find, names)))
    problems.raise_any()
    return ids, values
