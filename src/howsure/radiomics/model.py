"""The whole system, on arrays: risk, distances, and a light that cross-validation has earned.

model = train(values, positive, patients, Options(choose=2), seed=0).model
lights = model.assess(new_values[:, model.columns]).light
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from howsure import evidence
from howsure.evidence import Rate
from howsure.radiomics import distances, metrics
from howsure.radiomics.risk import RiskModel, best_features
from howsure.radiomics.splits import draw_folds

FOLDS = 10
TOSS_UP = 0.6  # a call that the model itself gives less than this is red
GREEN_AUC = 0.55  # no green unless the AUC's interval lies above this: luck can just clear 0.5
OWN_ERROR = 1.5  # no green where the model's own chance of error is above this × `max_error`


@dataclass(frozen=True)
class Options:
    """`choose` is how many columns to choose, or None for all. The rest are config keys."""

    choose: int | None = None
    neighbours: int = 1
    weights: Literal["equal", "model"] | tuple[float, ...] = "equal"
    cutoffs: tuple[float, float] = (50, 75)
    empty_space: float = 97.5
    max_error: float = 0.2
    confidence: float = 0.9


@dataclass(frozen=True)
class Assessment:
    """An entry for each row. A last axis of two holds the negative class, then the positive."""

    probability: np.ndarray
    called: np.ndarray  # the model's class
    distances: np.ndarray
    nearest: np.ndarray  # rows of the model's training values
    scores: np.ndarray
    final: np.ndarray  # the class with the lower score
    percentile: np.ndarray
    distance_light: np.ndarray
    empty_space: np.ndarray
    imputed: np.ndarray
    light: np.ndarray

    @property
    def sureness(self) -> np.ndarray:
        """The probability that the model gives to the class that it calls."""
        return np.where(self.called, self.probability, 1 - self.probability)

    @property
    def red(self) -> np.ndarray:
        return self.empty_space | (self.called != self.final) | (self.sureness < TOSS_UP)


@dataclass(frozen=True)
class Model:
    """A fitted system. Its arrays have only the chosen features, in the order of `columns`."""

    options: Options
    columns: np.ndarray
    risk: RiskModel
    weights: np.ndarray  # of each feature in a distance
    values: np.ndarray  # of the training rows
    positive: np.ndarray
    spacing: np.ndarray  # each training row's distance to each class
    auc: metrics.Estimate  # cross-validated
    green_cutoffs: tuple[float | None, ...]  # the least sureness for each predicted class, if any
    errors: dict[str, Rate]  # of each colour, cross-validated
    is_legacy_light: bool = False  # from format version 1, whose rule overstated its confidence

    @property
    def beats_chance(self) -> bool:
        return self.auc.low > 0.5

    @property
    def has_green(self) -> bool:
        return any(cutoff is not None for cutoff in self.green_cutoffs)

    def get_green_cutoffs(self, predicted_positive: np.ndarray) -> np.ndarray:
        """The cut-off for each prediction, which is infinite where its class earned no green."""
        negative, positive = (np.inf if c is None else c for c in self.green_cutoffs)
        return np.where(predicted_positive, positive, negative)

    def points(self, values: np.ndarray) -> np.ndarray:
        """Rows in the space where distances are measured."""
        return self.risk.standardise(values) * self.weights

    @cached_property
    def neighbours(self) -> distances.Neighbours:
        return distances.Neighbours(
            self.points(self.values), self.positive, self.options.neighbours
        )

    def assess(self, values: np.ndarray) -> Assessment:
        """Assess rows × features, in the features' own units. NaN is a missing value."""
        probability = self.risk.probability(values)
        called = probability >= self.risk.threshold
        distance, nearest = self.neighbours.query(self.points(values))
        scores = distances.scores(distance)
        final = distances.final_class(scores, called)
        within = [
            distances.percentile(distance[:, c], self.spacing[self.positive == c, c])
            for c in (0, 1)
        ]
        percentile = np.where(final, within[1], within[0])
        usual = np.percentile(self.spacing.min(axis=1), self.options.empty_space)
        unlit = Assessment(
            probability=probability,
            called=called,
            distances=distance,
            nearest=nearest,
            scores=scores,
            final=final,
            percentile=percentile,
            distance_light=distances.distance_light(percentile, self.options.cutoffs),
            empty_space=distance.min(axis=1) > usual,
            imputed=np.isnan(values).any(axis=1),
            light=np.empty(0),
        )
        red = unlit.red | (not self.beats_chance)
        cutoffs = self.get_green_cutoffs(called)
        light = evidence.colours(_green_score(unlit, self.options), red, cutoffs)
        return replace(unlit, light=light)


class Training(NamedTuple):
    """A model, and each training row's cross-validated prediction, as repeats × rows."""

    model: Model
    probability: np.ndarray
    called: np.ndarray


def train(
    values: np.ndarray, positive: np.ndarray, patients: np.ndarray, options: Options, seed: int
) -> Training:
    """Fit the system to rows × features, and earn its light by cross-validation.

    Each fold repeats everything: imputation, scaling, the choice of features, the regression, its
    threshold and the distances. `patients` numbers each row's patient, from 0.
    """
    rng = np.random.default_rng(seed)
    # In a small cohort one division into folds is much luck, so several are pooled.
    shape = (5 if patients.max() < 1000 else 1, len(values))
    probability, score = np.empty(shape), np.empty(shape)
    called, red = np.empty(shape, bool), np.empty(shape, bool)
    for repeat in range(shape[0]):
        folds = draw_folds(patients, positive, FOLDS, rng)
        for fold in np.unique(folds):
            held = folds == fold
            inner = _fit(values[~held], positive[~held], patients[~held], options)
            result = inner.assess(values[held][:, inner.columns])
            probability[repeat, held], called[repeat, held] = result.probability, result.called
            score[repeat, held], red[repeat, held] = _green_score(result, options), result.red

    cases, truth = np.tile(patients, shape[0]), np.tile(positive, shape[0])
    # Each patient both tests and trains, which about doubles the variance of a cross-validated
    # AUC where there is nothing to learn. So its interval is that of half as many patients.
    auc = metrics.auc(probability.ravel(), truth, evidence.case_weights(cases) / 2)
    auc = auc._replace(patients=float(patients.max() + 1))
    model = replace(_fit(values, positive, patients, options), auc=auc)
    # Green must also beat naming a class for everyone, whose error is the other class's share.
    prevalence = np.average(positive, weights=evidence.case_weights(patients))
    cutoffs, errors = evidence.calibrate_classes(
        np.where(auc.low > GREEN_AUC, score.ravel(), -np.inf),
        called.ravel() != truth,
        called.ravel(),
        [min(options.max_error, base_error) for base_error in (prevalence, 1 - prevalence)],
        red=red.ravel() | (not model.beats_chance),
        cases=cases,
        confidence=options.confidence,
    )
    return Training(replace(model, green_cutoffs=cutoffs, errors=errors), probability, called)


def _green_score(result: Assessment, options: Options) -> np.ndarray:
    """The sureness of the rows that may be green.

    A bound on a group's error is an average, in which sure patients could carry doubtful ones. So
    a patient's own chance of error, by the model, must not be far above the limit.
    """
    allowed = (1 - result.sureness <= OWN_ERROR * options.max_error) & ~result.imputed
    return np.where(allowed, result.sureness, -np.inf)


def _fit(values: np.ndarray, positive: np.ndarray, patients: np.ndarray, options: Options) -> Model:
    """A model with no evidence yet, and so no light but red."""
    columns = best_features(values, positive, options.choose)
    values = values[:, columns]
    risk = RiskModel.fit(values, positive)
    if options.weights == "model" and risk.coefficients.any():
        weights = np.abs(risk.coefficients) / np.abs(risk.coefficients).mean()
    elif isinstance(options.weights, tuple):
        weights = np.array(options.weights, float)[columns]
    else:
        weights = np.ones(len(columns))
    space = distances.Neighbours(risk.standardise(values) * weights, positive, options.neighbours)
    spacing = space.among_themselves(patients)
    chance = metrics.Estimate(0.5, 0, 1, 0)
    return Model(
        options, columns, risk, weights, values, positive, spacing, chance, (None, None), {}
    )
