"""Applying a saved model to a table of new patients."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from howsure.errors import InputError
from howsure.files import StrPath
from howsure.radiomics import scans
from howsure.radiomics.contour_tables import as_rows
from howsure.radiomics.features import FEATURES
from howsure.radiomics.outlines import Outlines, perturb_scan
from howsure.radiomics.patients import Patients, check_scans, open_new, read_new
from howsure.radiomics.perturbation import Perturbation
from howsure.radiomics.predictions import Predictions
from howsure.radiomics.saved import SavedModel, read_model
from howsure.radiomics.value_checks import find_training_rows
from howsure.tables import read_table
from howsure.tables.cells import fold


def assess_table(
    saved: SavedModel,
    table: Path,
    *,
    pages: Path | None = None,
    id_column: str | None = None,
    contour: str | None = None,
    perturbations: int | None = None,
    perturbation_mm: float | None = None,
) -> pd.DataFrame:
    """The rows of predictions.tsv. `pages` is a folder for each patient's printable page.

    The last two replace the settings that the model was saved with.
    """
    patients, outcomes = new_patients(saved, table, id_column, contour)
    how = _perturbation(saved, perturbations, perturbation_mm)
    if perturbations and not (patients.scans and set(saved.features) & set(FEATURES)):
        raise InputError(
            f"{table}: --perturbations needs the model's features to be measured from `image` and "
            "`mask` columns, with no feature columns in their place"
        )
    check_scans(patients)
    patients = patients.measured(lambda scan: scan.measure(scans.extraction_of(saved.extraction)))
    rows = describe(
        saved, patients, np.full(len(outcomes), "new"), outcomes, saved.training_ids or []
    )
    outlines = how and {
        row: perturb_scan(scan, scans.extraction_of(saved.extraction), how)
        for row, scan in patients.sources.items()
    }
    if pages:
        from howsure.radiomics.pages import check_no_other_pages

        check_no_other_pages(pages, rows)
    return _shown(Predictions(saved, rows, patients.values, outlines), pages)


def assess_outlines(
    model: StrPath,
    subjects: Sequence[tuple[str, Outlines]],
    pages: StrPath,
    cross_validation: StrPath | None = None,
) -> pd.DataFrame:
    """The same for segmented subjects. The model's `cross_validation` names who trained it."""
    saved = read_model(model)
    trained = saved.training_ids
    if cross_validation:
        trained = read_table(cross_validation, ["id"]).text("id")[: len(saved.model.values)]
    ids, own = [name for name, _ in subjects], [outlines.own for _, outlines in subjects]
    reasons = [found if isinstance(found, str) else "" for found in own]
    patients = Patients(ids, saved.features, as_rows(own, saved.features), reasons, [], {})
    rows = describe(saved, patients, np.full(len(ids), "new"), [""] * len(ids), trained or [])
    by_row = {row: outlines for row, (_, outlines) in enumerate(subjects)}
    return _shown(Predictions(saved, rows, patients.values, by_row), pages)


def _shown(predictions: Predictions, pages: StrPath | None) -> pd.DataFrame:
    if pages:
        from howsure.radiomics.pages import write_patient_pages

        write_patient_pages(pages, predictions)
    return predictions.table


def _perturbation(saved: SavedModel, count: int | None, mm: float | None) -> Perturbation | None:
    how = saved.perturbation or Perturbation(0)
    how = Perturbation(
        how.contours if count is None else count, how.mm if mm is None else mm, how.seed
    )
    if not (0 <= how.contours <= 1000 and 0 < how.mm <= 10):
        raise InputError(
            "--perturbations must be from 0 to 1,000, and --perturbation-mm above 0 and at most 10"
        )
    if mm and not how.contours:
        raise InputError("--perturbation-mm needs --perturbations, such as 20")
    return how if how.contours else None


def new_patients(
    saved: SavedModel, path: StrPath, id_column: str | None = None, contour: str | None = None
) -> tuple[Patients, list[str]]:
    """A table's patients, and its outcomes as typed, should it have any."""
    table, id_column = open_new(path, id_column or saved.id_column)
    patients = read_new(
        table, id_column, saved.features, saved.extraction, contour or saved.contour
    ).mask_values(saved.missing_values)
    known = table.find(saved.outcome_column)
    return patients, table.text(known) if known else [""] * len(table)


def describe(
    saved: SavedModel,
    patients: Patients,
    splits: np.ndarray,
    outcomes: list[str],
    training_ids: list[str],
) -> pd.DataFrame:
    """The rows that `Predictions` takes. A model is no fair judge of its own training patients."""
    trained = set(map(fold, training_ids))
    seen = "a training patient has this id. If this is someone else, give them another"
    reasons = [
        reason or (seen if split == "new" and trained and fold(name) in trained else "")
        for name, split, reason in zip(patients.ids, splits, patients.reasons, strict=True)
    ]
    for row in find_training_rows(patients.values, saved.model.values):
        reasons[row] = reasons[row] or "a training patient has exactly these feature values"
    return pd.DataFrame(
        {"id": patients.ids, "split": splits, "outcome": outcomes, "reason": reasons}, dtype="str"
    )
