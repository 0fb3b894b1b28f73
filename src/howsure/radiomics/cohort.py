"""The cohort: patients with their outcomes and splits, checked to be fit for training."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from howsure.errors import DAMAGED, InputError, Problems
from howsure.radiomics import outcomes, risk, splits, value_checks
from howsure.radiomics.feature_names import is_image_feature
from howsure.radiomics.outcomes import UNKNOWN, Column, Join
from howsure.radiomics.patients import Patients, has_scans, numeric_columns, read_ids, rows_text
from howsure.radiomics.scans import is_record
from howsure.tables import Table, read_table
from howsure.tables.cells import fold

MIN_PATIENTS = 8


@dataclass(frozen=True)
class Labels:
    """Each array has an entry for each row of the cohort's table."""

    outcome: np.ndarray  # 0, 1 or UNKNOWN
    split: np.ndarray
    patient: np.ndarray
    classes: list[str]
    source: Column
    notes: dict[str, list[str]]


def read_labels(table: Table, settings: dict, values: np.ndarray | None) -> Labels:
    """Rows that share their feature `values`, where those are known, count as one patient."""
    ids = read_ids(table, settings["id"])
    split_column = Column.of(table, "split") if table.find("split") else None
    notes = {}
    if settings["outcomes"]:
        id_column = settings["outcomes_id"] or settings["id"]
        second = read_table(settings["outcomes"], [id_column, settings["outcome"]])
        join = Join.of(second, id_column, ids)
        column, notes = join.column(settings["outcome"]), join.notes
        split_column = split_column or (join.column("split") if second.find("split") else None)
    else:
        column = Column.of(table, settings["outcome"])
    outcome, classes = outcomes.classify(column, settings["positive"], settings["negative"])
    known = outcome != UNKNOWN
    patient = by_id = splits.number_patients(list(map(fold, ids)))
    if values is not None:
        patient = value_checks.merge_copied_patients(by_id, values)
    if split_column:
        split = outcomes.read_splits(split_column, ids, known)
    else:
        share = settings["split"][1] / sum(settings["split"])
        rng = np.random.default_rng(settings["seed"])
        test = splits.draw_test_rows(
            splits.number_patients(patient[known]), outcome[known] == 1, share, rng
        )
        split = np.full(len(ids), "new", dtype="U5")
        split[known] = np.where(test, "test", "train")

    def names(rows: np.ndarray) -> list[str]:
        return list({by_id[i]: ids[i] for i in np.flatnonzero(rows)}.values())

    both = np.intersect1d(patient[outcome == 0], patient[outcome == 1])
    notes = {
        "patients with no outcome, assessed as new patients": names(~known),
        "patients in several rows, kept on one side of every split": names(
            np.bincount(by_id)[by_id] > 1
        ),
        "ids whose features are identical to another's, counted as one patient with it": names(
            np.bincount(patient)[patient] > np.bincount(by_id)[by_id]
        ),
        "patients whose rows have different outcomes": names(np.isin(patient, both)),
        **notes,
    }
    return Labels(outcome, split, patient, classes, column, notes)


@dataclass(frozen=True)
class Cohort:
    table: Table
    patients: Patients
    labels: Labels
    names: list[str]  # the features to use, or to choose from
    settings: dict

    @property
    def choose(self) -> int | None:
        wanted = self.settings["features"]
        return wanted if isinstance(wanted, int) else None

    @cached_property
    def values(self) -> np.ndarray:
        place = {name: i for i, name in enumerate(self.patients.names)}
        return self.patients.values[:, [place[name] for name in self.names]]

    @cached_property
    def training(self) -> np.ndarray:
        """The rows to train on, in an order that does not depend on the table's."""
        usable = ~np.isnan(self.values).all(axis=1)
        usable[list(self.patients.scans)] = True
        usable &= np.array([not reason for reason in self.patients.reasons])
        rows = np.flatnonzero(usable & (self.labels.split == "train"))
        return rows[np.lexsort((self.values[rows, 0], self.labels.patient[rows]))]

    @property
    def positive(self) -> np.ndarray:
        return self.labels.outcome[self.training] == 1

    @property
    def training_patients(self) -> np.ndarray:
        return splits.number_patients(self.labels.patient[self.training])

    def chosen(self) -> list[str]:
        """The features that the model will have."""
        columns = risk.best_features(self.values[self.training], self.positive, self.choose)
        return [self.names[i] for i in columns]

    def check(self) -> None:
        """Refuse a training set that cannot carry a model."""
        rows = zip(self.patients.ids, self.patients.reasons, self.labels.split, strict=True)
        problems = Problems(
            f"training patient {name!r}: {reason}. Replace the file, or remove the patient"
            for name, reason, split in rows
            if split == "train" and DAMAGED in reason
        )
        with problems.collect():
            self._check_size()
        if not self.patients.scans and len(self.training) > 1:
            with problems.collect():
                self._check_features()
            problems += self._find_suspect_features()
        if problems and (reasons := list(filter(None, self.patients.reasons))):
            problems.append(
                f"{len(reasons)} of the rows cannot be assessed. The first: {reasons[0]}"
            )
        problems.raise_any()

    def _check_size(self) -> None:
        counts = Counter(splits.positive_patients(self.training_patients, self.positive).tolist())
        needed = self.settings["neighbours"] + 2
        if min(counts[False], counts[True]) < needed or counts.total() < MIN_PATIENTS:
            low, high = self.labels.classes
            raise InputError(
                f"{self.labels.source} leaves too few training patients: {counts[False]} with "
                f"{low!r} and {counts[True]} with {high!r}. A model needs {MIN_PATIENTS} in all, "
                f"and {needed} in each class (`radiomics.neighbours` + 2)"
            )

    def _find_suspect_features(self) -> list[str]:
        # Rows with no feature at all do not train, but they count as missing here.
        rows = (self.labels.split == "train") & (np.array(self.patients.reasons) == "")
        used, positive, problems = set(self.chosen()), self.labels.outcome[rows] == 1, []
        for name, column in zip(self.names, self.values[rows].T, strict=True):
            label, missing_count = f"{self.table.path}: column {name!r}", np.isnan(column).sum()
            code = self.settings["missing_values"] is None and value_checks.find_missing_code(
                column
            )
            if code:
                problems.append(
                    f"{label} holds {code}, far from its other values. If that means missing, set "
                    f"`radiomics.missing_values` to [{code}]; if it is a measurement, to []"
                )
            if name not in used:
                continue
            if len(column) / 2 < missing_count < len(column):
                problems.append(
                    f"{label} is missing or an error in {missing_count} of {len(column)} training "
                    "rows, so it cannot be a feature"
                )
            if not is_image_feature(name) and value_checks.is_perfect_score(column, positive):
                problems.append(
                    f"{label} separates the outcomes almost perfectly, as a model's scores for its "
                    "own training patients do. Give held-out scores, from cross-validation"
                )
        return problems[:10]

    def _check_features(self) -> None:
        values = self.values[self.training]
        varies = risk.varies(values)
        if self.choose and varies.sum() >= self.choose:
            return
        rows = rows_text([self.table.rows[i] for i in np.sort(self.training)])
        if problems := [
            f"{self.table.path}: column {self.names[i]!r} is "
            + ("empty" if np.isnan(value) else f"constant, {value:g},")
            + f" in all training rows ({rows}), so it cannot be a feature"
            for i in np.flatnonzero(~varies)[:10]
            for value in [np.fmax.reduce(values[:, i])]
        ]:
            raise InputError(*problems)


def notes_on(cohort: Cohort) -> dict[str, list[str]]:
    """What the user should know about their tables: each note, and the ids or names it is about."""
    patients, notes = cohort.patients, dict(cohort.labels.notes)
    if cohort.choose:
        used = set(cohort.names)
        notes["numeric columns that are not chosen from (see `candidates`)"] = [
            name for name in numeric_columns(cohort.table, cohort.settings) if name not in used
        ]
    if len(patients.records) > 1:
        notes["the rows' features were made in more than one way"] = patients.records
    if not has_scans(cohort.table) or not all(map(is_record, patients.made_by)):
        notes["settings that are not used, because the table already holds features"] = [
            key for key in ("spacing", "intensity_range") if cohort.settings[key]
        ]
    return {note: items for note, items in notes.items() if items}
