"""How well the model and its lights did on patients whom the model had not seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from howsure.evidence import Rate, case_weights, errors_by_colour
from howsure.files import StrPath
from howsure.radiomics import metrics
from howsure.radiomics.predictions import Predictions
from howsure.tables import read_table
from howsure.tables.cells import fold

CROSS_VALIDATION = "cross-validation"


@dataclass(frozen=True)
class Performance:
    """Each mapping is by set of patients: cross-validation, then validation and test if any."""

    estimates: dict[str, dict[str, metrics.Estimate]]
    calibration: dict[str, list[tuple[float, Rate]]]
    errors: dict[str, dict[str, dict[str, Rate]]]  # by kind of light, then set, then colour

    @classmethod
    def of(cls, predictions: Predictions, cross_validation: StrPath) -> "Performance":
        model, high = predictions.saved.model, predictions.saved.classes[1]
        table = read_table(cross_validation, ["id", "probability"])
        folds = pd.DataFrame({name: table.text(name) for name in ("id", "outcome", "model_class")})
        folds["probability"] = table.numbers(["probability"])
        lit = predictions.table.iloc[predictions.assessed]
        sets = {CROSS_VALIDATION: folds} | {
            split: rows
            for split in ("validation", "test")
            if len(rows := lit[lit["split"] == split])
        }
        self = cls(
            {},
            {},
            {"light": {CROSS_VALIDATION: model.errors}, "distance_light": {}},
        )
        for name, rows in sets.items():
            probability = rows["probability"].to_numpy()
            positive, called = ((rows[c] == high).to_numpy() for c in ("outcome", "model_class"))
            weights = case_weights(np.array(list(map(fold, rows["id"]))))
            self.estimates[name] = metrics.performance(probability, called, positive, weights)
            self.calibration[name] = metrics.calibration(probability, positive, weights)
            for kind in self.errors.keys() & rows.columns:
                light = rows[kind].to_numpy()
                self.errors[kind][name] = errors_by_colour(light, called != positive, weights)
        self.estimates[CROSS_VALIDATION]["auc"] = model.auc
        return self

    def metrics_table(self) -> pd.DataFrame:
        rows = [
            (name, metric, *estimate)
            for name, estimates in self.estimates.items()
            for metric, estimate in estimates.items()
        ]
        return pd.DataFrame(rows, columns=["set", "metric", *metrics.Estimate._fields])

    def lights_table(self) -> pd.DataFrame:
        rows = [
            (kind, name, colour, rate.count, rate.events, rate.share, *rate.interval)
            for kind, sets in self.errors.items()
            for name, rates in sets.items()
            for colour, rate in rates.items()
        ]
        columns = ["kind", "set", "colour", "patients", "wrong", "error", "low", "high"]
        return pd.DataFrame(rows, columns=columns)
