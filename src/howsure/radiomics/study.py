"""The workflow's steps between measured scans and figures. Each takes its rule's `params`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from howsure.files import StrPath, read_json
from howsure.radiomics import distances
from howsure.radiomics.assess import describe, new_patients
from howsure.radiomics.cohort import Cohort, read_labels
from howsure.radiomics.model import Options, train
from howsure.radiomics.outlines import Outlines
from howsure.radiomics.patients import RECORD_COLUMN, Patients, read_cohort
from howsure.radiomics.perturbation import Perturbation
from howsure.radiomics.predictions import Predictions
from howsure.radiomics.saved import SavedModel, read_model
from howsure.radiomics.scans import Scan, is_record
from howsure.tables import read_table
from howsure.tables.cells import fold


def measured(patients: Patients, results: Iterable[StrPath]) -> Patients:
    """Patients with the results of their scans' jobs filled in."""
    return patients.measured(_recorded(results))


def _recorded(results: Iterable[StrPath]) -> Callable[[Scan], Any]:
    paths = {Path(path).stem: path for path in results}
    return lambda scan: read_json(paths[scan.key])


def load_patients(settings: dict, results: Iterable[StrPath]) -> Patients:
    table = read_table(settings["data"], [settings["id"]])
    return measured(read_cohort(table, settings)[0], results)


def load_cohort(settings: dict, results: Iterable[StrPath]) -> Cohort:
    return cohort_of(settings, _recorded(results))


def cohort_of(settings: dict, measure: Callable[[Scan], Any]) -> Cohort:
    table = read_table(settings["data"], [settings["id"]])
    patients, names = read_cohort(table, settings)
    patients = patients.measured(measure)
    return Cohort(table, patients, read_labels(table, settings, patients.values), names, settings)


def feature_table(patients: Patients) -> pd.DataFrame:
    """features.tsv. Measured features come with how they were made, or why they could not be."""
    parts = [
        pd.DataFrame({"id": patients.ids}),
        pd.DataFrame(patients.values, columns=patients.names),
    ]
    if any(map(is_record, patients.records)):
        parts.append(pd.DataFrame({RECORD_COLUMN: patients.made_by, "reason": patients.reasons}))
    return pd.concat(parts, axis=1)


def fit(cohort: Cohort) -> tuple[SavedModel, dict[str, pd.DataFrame]]:
    """The model, and the tables that describe its training."""
    cohort.check()
    settings, rows, positive = cohort.settings, cohort.training, cohort.positive
    training = train(
        cohort.values[rows], positive, cohort.training_patients, _options(cohort), settings["seed"]
    )
    # In the order of their values, the rows say nothing about whose they are.
    order = np.lexsort((positive, *training.model.values.T[::-1]))
    model = replace(
        training.model,
        values=training.model.values[order],
        positive=positive[order],
        spacing=training.model.spacing[order],
    )
    ids = [cohort.patients.ids[row] for row in rows[order]]
    saved = SavedModel(
        model=model,
        features=[cohort.names[i] for i in model.columns],
        classes=cohort.labels.classes,
        id_column=settings["id"],
        outcome_column=settings["outcome"],
        extraction=cohort.patients.records,
        contour=settings["contour"],
        synthetic=settings["synthetic"],
        training_ids=ids if settings["keep_ids"] else None,
        modality=settings["modality"],
        perturbation=settings["perturbation"] and Perturbation(*settings["perturbation"]),
        missing_values=tuple(settings["missing_values"] or ()),
    )
    classes, repeats = np.array(saved.classes), len(training.probability)
    summary = distances.summary(model.spacing, model.positive).reshape(4, 5)
    return saved, {
        "distances": pd.DataFrame(
            {"from": classes.repeat(2), "to": np.tile(classes, 2)}
            | dict(zip(("min", "q1", "median", "q3", "max"), summary.T, strict=True))
        ),
        "cross_validation": pd.DataFrame(
            {
                "repeat": np.arange(1, repeats + 1).repeat(len(ids)),
                "number": np.tile(np.arange(1, len(ids) + 1), repeats),
                "id": ids * repeats,
                "outcome": np.tile(classes[model.positive.astype(int)], repeats),
                "probability": training.probability[:, order].ravel(),
                "model_class": classes[training.called[:, order].ravel().astype(int)],
            }
        ),
    }


def _options(cohort: Cohort) -> Options:
    settings, weights = cohort.settings, cohort.settings["weights"]
    if isinstance(weights, dict):
        given = {fold(str(name)): weight for name, weight in weights.items()}
        weights = tuple(given.get(fold(name), 1.0) for name in settings["features"])
    return Options(
        choose=cohort.choose,
        neighbours=settings["neighbours"],
        weights=weights,
        cutoffs=tuple(settings["distance_light"]),
        empty_space=settings["empty_space"],
        max_error=settings["max_error"],
        confidence=settings["confidence"],
    )


def predict(
    settings: dict, model: StrPath, results: Iterable[StrPath], outlines: Iterable[StrPath] = ()
) -> tuple[Predictions, Patients]:
    """Answers for the cohort's rows that the model was not trained on, then for new patients.

    `outlines` are the results of perturbing the masks. Also gives the new patients' features.
    """
    saved, cohort = read_model(model), load_cohort(settings, results)
    labels = cohort.labels
    training_ids = [cohort.patients.ids[row] for row in cohort.training]
    rows = np.setdiff1d(np.arange(len(labels.split)), cohort.training)
    held = cohort.patients.take(rows, saved.features)
    splits = np.where(labels.split[rows] == "train", "excluded", labels.split[rows])
    outcomes = [[*saved.classes, ""][code] for code in labels.outcome[rows]]
    parts = [describe(saved, held, splits, outcomes, training_ids)]
    new = held.take(np.arange(0), saved.features)
    if settings["patients"]:
        new, outcomes = new_patients(saved, settings["patients"])
        new = measured(new, results)
        parts.append(describe(saved, new, np.full(len(outcomes), "new"), outcomes, training_ids))
    patients = pd.concat(parts, ignore_index=True)
    sources = held.sources | {len(rows) + row: scan for row, scan in new.sources.items()}
    by_row = saved.perturbation and _outlines(sources, outlines)
    return Predictions(saved, patients, np.vstack([held.values, new.values]), by_row), new


def every_outline(
    settings: dict, model: StrPath, results: Iterable[StrPath]
) -> list[tuple[str, Outlines]]:
    """The id and the perturbed contours of each scan: the cohort's, then the new patients'."""
    groups = [read_cohort(read_table(settings["data"], [settings["id"]]), settings)[0]]
    if settings["patients"]:
        groups.append(new_patients(read_model(model), settings["patients"])[0])
    return [
        (patients.ids[row], outlines)
        for patients in groups
        for row, outlines in _outlines(patients.scans, results).items()
    ]


def _outlines(scans: dict[int, Scan], results: Iterable[StrPath]) -> dict[int, Outlines]:
    paths = {Path(path).stem: path for path in results}
    return {row: Outlines.read(paths[scan.key]) for row, scan in scans.items()}
