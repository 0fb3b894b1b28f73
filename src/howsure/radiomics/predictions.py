"""A saved model's answers for a list of patients, and the table that shows them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from howsure.evidence import GREEN, RED
from howsure.radiomics import wording
from howsure.radiomics.contour_tables import as_rows
from howsure.radiomics.features import FEATURES
from howsure.radiomics.model import Assessment
from howsure.radiomics.outlines import Outlines
from howsure.radiomics.saved import SavedModel
from howsure.radiomics.spread import Spread


@dataclass(frozen=True)
class Predictions:
    """`patients` has the columns id, split, outcome and reason: why a row cannot be assessed."""

    saved: SavedModel
    patients: pd.DataFrame
    values: np.ndarray  # rows × the model's features
    outlines: Mapping[int, Outlines] | None = None  # by row; None where contours are not tested

    @cached_property
    def assessed(self) -> np.ndarray:
        """The rows that `result` is about."""
        return np.flatnonzero((self.patients["reason"] == "") & ~np.isnan(self.values).all(axis=1))

    @cached_property
    def result(self) -> Assessment:
        result = self.saved.model.assess(self.values[self.assessed])
        light = result.light.copy()
        for i, spread in self.spreads.items():
            if light[i] == GREEN or spread.at_best == RED:
                light[i] = spread.at_best
        return replace(result, light=light)

    @cached_property
    def spreads(self) -> dict[int, Spread]:
        """The risk under other contours, by place in `assessed`. Features such as age stay put."""
        risk, features = self.saved.model.risk, self.saved.features
        measured = [name in FEATURES for name in features]
        spreads = {}
        for i, row in enumerate(self.assessed.tolist() if self.outlines else []):
            if outlines := (self.outlines or {}).get(row):
                found = as_rows(outlines.others, [name for name in features if name in FEATURES])
                values = np.tile(self.values[row], (1 + len(found), 1))
                values[1:, measured] = found
                own, *others = risk.probability(values)
                probability = np.where(np.isnan(found).any(axis=1), np.nan, others)
                spreads[i] = Spread(probability, risk.threshold, own >= risk.threshold)
        return spreads

    @cached_property
    def reasons(self) -> np.ndarray:
        """Every cause of each assessed row's light."""
        reasons = wording.reasons(self.saved.model, self.result)
        for i in range(len(reasons)) if self.outlines is not None else ():
            reasons[i] = f"{reasons[i]} {wording.contour_cause(self.spreads.get(i))}".strip()
        return reasons

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of predictions.tsv."""
        model, result, classes = self.saved.model, self.result, np.array(self.saved.classes)
        warning = " The model was trained on synthetic data." * self.saved.synthetic
        answers = pd.DataFrame(
            {
                "probability": result.probability,
                "model_class": classes[result.called.astype(int)],
                "distance_negative": result.distances[:, 0],
                "distance_positive": result.distances[:, 1],
                "score_negative": result.scores[:, 0],
                "score_positive": result.scores[:, 1],
                "final_class": classes[result.final.astype(int)],
                "percentile": result.percentile,
                "distance_light": result.distance_light,
                "light": result.light,
                "reason": self.reasons + warning,
                "empty_space": np.where(result.empty_space, "yes", "no"),
            },
            index=self.assessed,
        )
        record = pd.DataFrame.from_dict(
            {c: [r.share, *r.interval, r.count] for c, r in model.errors.items()},
            orient="index",
            columns=["light_error", "light_error_low", "light_error_high", "light_patients"],
        )
        table = self.patients[["id", "split", "outcome"]].join(
            answers.join(record.round(4), "light")
        )
        causes = self.patients["reason"].replace(
            "", f"no value for {', '.join(self.saved.features)}"
        )
        table["reason"] = (
            table["reason"].astype("str").where(table["light"].notna(), "Not assessed: " + causes)
        )
        if self.outlines is None:
            return table
        spreads = pd.DataFrame(
            [
                (len(s.lost), *s.interval, s.flips.mean(), s.lost.mean())
                for s in self.spreads.values()
            ],
            self.assessed[list(self.spreads)],
            ["contours", "risk_low", "risk_median", "risk_high", "flipped", "unmeasured"],
        )
        return table.join(spreads.astype({"contours": "Int64"}))
