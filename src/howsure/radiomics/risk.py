"""The risk model: imputation, scaling, the choice of features and a logistic regression."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

REDUNDANT = 0.9  # a feature correlated above this with a chosen one adds little


@dataclass(frozen=True)
class RiskModel:
    """All that is learnt from training rows. Each array has an entry for each feature."""

    median: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    coefficients: np.ndarray
    intercept: float
    threshold: float

    @classmethod
    def fit(cls, values: np.ndarray, positive: np.ndarray) -> "RiskModel":
        median, mean, sd = _moments(values)
        intercept, *coefficients = _logistic(_standardised(values, median, mean, sd), positive)
        return cls(median, mean, sd, np.array(coefficients), intercept, float(positive.mean()))

    def standardise(self, values: np.ndarray) -> np.ndarray:
        """Rows × features in training standard deviations. A NaN takes the training median."""
        return _standardised(values, self.median, self.mean, self.sd)

    def probability(self, values: np.ndarray) -> np.ndarray:
        # Not a matrix product, whose last digit depends on how many rows come together.
        return expit((self.standardise(values) * self.coefficients).sum(axis=1) + self.intercept)


def varies(values: np.ndarray) -> np.ndarray:
    """Whether each column holds two values that differ by more than rounding."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return high - low > 1e-12 * np.abs(high)


def best_features(values: np.ndarray, positive: np.ndarray, count: int | None) -> np.ndarray:
    """The `count` columns that correlate most with the outcome; all, in order, for None.

    Near copies of a chosen column, of which radiomics has many, come after all the others.
    Constant and mostly missing columns come last.
    """
    if count is None:
        return np.arange(values.shape[1])
    scaled = _standardised(values, *_moments(values)) / np.sqrt(len(values))
    strength = np.abs((positive - positive.mean()) @ scaled / np.sqrt(len(values))).round(12)
    strength[~varies(values) | (np.isnan(values).mean(axis=0) > 0.5)] = -2
    redundant = np.zeros(len(strength), bool)
    chosen = []
    for _ in range(count):
        best = np.argmax(strength - redundant)
        chosen.append(best)
        strength[best] = -np.inf
        redundant |= np.abs(scaled[:, best] @ scaled) > REDUNDANT
    return np.array(chosen)


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's median, then its mean and standard deviation with the gaps filled by that."""
    known = len(values) - np.isnan(values).sum(axis=0)
    middle = np.take_along_axis(np.sort(values, axis=0), np.stack([known - 1, known]) // 2, axis=0)
    median = np.nan_to_num(middle.mean(axis=0))  # np.nanmedian is many times slower
    filled = np.where(np.isnan(values), median, values)
    return median, filled.mean(axis=0), np.where(varies(filled), filled.std(axis=0), 1.0)


def _standardised(
    values: np.ndarray, median: np.ndarray, mean: np.ndarray, sd: np.ndarray
) -> np.ndarray:
    return (np.where(np.isnan(values), median, values) - mean) / sd


def _logistic(scaled: np.ndarray, positive: np.ndarray) -> list[float]:
    """The intercept and coefficients that minimise the log loss + ½ Σ coefficient².

    This is scikit-learn's default model, by Newton's method: importing that library takes longer
    than a whole cross-validation. The penalty keeps the fit finite when the classes separate.
    """
    design = np.column_stack([np.ones(len(scaled)), scaled])
    penalty = np.r_[0.0, np.ones(scaled.shape[1])]

    def loss(weights: np.ndarray) -> float:
        logit = design @ weights
        return (np.logaddexp(0, logit) - positive * logit).sum() + penalty @ weights**2 / 2

    weights = np.zeros(len(penalty))
    for _ in range(100):
        p = expit(design @ weights)
        gradient = design.T @ (p - positive) + penalty * weights
        step = np.linalg.solve((design.T * (p * (1 - p))) @ design + np.diag(penalty), gradient)
        while gradient @ step > 1e-3 and loss(weights - step) > loss(weights):
            step /= 2
        weights -= step
        if np.abs(step).max() < 1e-9:
            break
    return weights.tolist()
