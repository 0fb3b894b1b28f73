"""How often each colour is wrong on real cohorts, for howsure's light and three others.

    python benchmarks/radiomics_lights.py FOLDER [--features 2] [--shuffle] [--seeds 5]

FOLDER holds radMLBench tables: `*.csv.gz` with `ID` and `Target`. Each is divided into four folds.
Everything is learnt on three and judged on the fourth. All four lights judge the same predictions.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from mapie.classification import CrossConformalClassifier
from sklearn.base import BaseEstimator, ClassifierMixin

from howsure.evidence import AMBER, COLOURS, GREEN, RED
from howsure.radiomics.model import Options, train
from howsure.radiomics.patients import read_cohort
from howsure.radiomics.risk import RiskModel, best_features
from howsure.radiomics.splits import draw_folds, number_patients
from howsure.settings import complete
from howsure.tables import read_table


class SameModel(ClassifierMixin, BaseEstimator):
    """howsure's choice of features and its regression, for MAPIE to refit in its own folds."""

    def __init__(self, features: int) -> None:
        self.features = features

    def fit(self, values: np.ndarray, y: np.ndarray) -> "SameModel":
        self.classes_ = np.array([0, 1])
        self.columns_ = best_features(values, y == 1, self.features)
        self.risk_ = RiskModel.fit(values[:, self.columns_], y == 1)
        return self

    def predict_proba(self, values: np.ndarray) -> np.ndarray:
        probability = self.risk_.probability(values[:, self.columns_])
        return np.c_[1 - probability, probability]

    def predict(self, values: np.ndarray) -> np.ndarray:
        return (self.predict_proba(values)[:, 1] >= self.risk_.threshold).astype(int)


def judge(
    values: np.ndarray, positive: np.ndarray, patients: np.ndarray, features: int, seed: int
) -> Iterator[pd.DataFrame]:
    """For each fold: whether each prediction was wrong, and its four lights."""
    folds = draw_folds(patients, positive, 4, np.random.default_rng(seed))
    for held in (folds == fold for fold in range(4)):
        seen = values[~held], positive[~held]
        model = train(*seen, number_patients(patients[~held]), Options(features), seed).model
        result = model.assess(values[held][:, model.columns])
        margin = np.abs(result.probability - model.risk.threshold)
        mapie = CrossConformalClassifier(SameModel(features), 0.8, cv=10, random_state=seed)
        sets = mapie.fit_conformalize(seen[0], seen[1].astype(int)).predict_set(values[held])[1]
        own, other = sets[np.arange(held.sum()), [result.called * 1, ~result.called * 1], 0]
        yield pd.DataFrame(
            {
                "wrong": result.called != positive[held],
                "shown": model.errors[GREEN].share,
                "sureness": result.sureness,
                "light": result.light,
                "distance_light": result.distance_light,
                "margin": np.select([margin >= 0.3, margin < 0.1], [GREEN, RED], AMBER),
                "conformal": np.select([~own, other], [RED, AMBER], GREEN),
            }
        )


def by_colour(rows: pd.DataFrame, light: str) -> dict[str, str]:
    """Each colour's error, then its share of the patients."""
    wrong = {colour: rows["wrong"][rows[light] == colour] for colour in COLOURS}
    return {
        colour: f"{own.mean():.1%} of {len(own) / len(rows):.1%}" if len(own) else "none"
        for colour, own in wrong.items()
    }


def report(rows: pd.DataFrame, lights: list[str]) -> None:
    print("wrong, of the share of patients who got the colour")
    print(pd.DataFrame({light: by_colour(rows, light) for light in lights}).T.to_string())
    if (green := rows["light"] == GREEN).any():
        print(f"the error shown to green patients, on average: {rows['shown'][green].mean():.1%}")


def hindsight(rows: pd.DataFrame) -> float:
    """The most that any cut-off could turn green: chosen on the judged patients, at 20% wrong."""
    total = 0
    for _, cohort in rows.groupby("cohort"):
        error = cohort.sort_values("sureness", ascending=False)["wrong"].expanding().mean()
        total += np.flatnonzero(error <= 0.2).max(initial=-1) + 1
    return total / len(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--features", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=5, help="divisions into folds, pooled")
    parser.add_argument("--shuffle", action="store_true", help="shuffle the outcomes")
    arguments = parser.parse_args()
    own = {"id": "ID", "outcome": "Target", "features": arguments.features, "candidates": ["*"]}
    settings, parts = complete({"radiomics": own})["radiomics"], []
    for path in sorted(arguments.folder.glob("*.csv.gz")):
        table = read_table(path, ["ID", "Target"])
        cohort, _ = read_cohort(table, settings)
        patients, outcome = number_patients(cohort.ids), table.numbers(["Target"])[:, 0] == 1
        for seed in range(arguments.seeds):
            rng = np.random.default_rng([seed, 1])
            positive = rng.permutation(outcome) if arguments.shuffle else outcome
            folds = judge(cohort.values, positive, patients, arguments.features, seed)
            parts += [fold.assign(cohort=path.name.split(".")[0], seed=seed) for fold in folds]
    rows = pd.concat(parts)
    print(f"{len(rows) // arguments.seeds:,} patients, {rows['wrong'].mean():.1%} misclassified")
    report(rows, ["light", "distance_light", "margin", "conformal"])
    print(f"green with hindsight, and no margin for chance: {hindsight(rows):.1%}")
    for key in ("cohort", "seed"):
        groups = {name: by_colour(part, "light") for name, part in rows.groupby(key)}
        print(f"\nlight, by {key}\n{pd.DataFrame(groups).T.to_string()}")


if __name__ == "__main__":
    main()
