"""How well predictions match outcomes, with 95% intervals. Weights make each patient count once."""

from typing import NamedTuple

import numpy as np

from howsure.evidence import Rate

_Z = 1.959964


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    patients: float

    @classmethod
    def of(cls, rate: Rate) -> "Estimate":
        return cls(rate.share, *rate.interval, rate.count)


def performance(
    probability: np.ndarray, called: np.ndarray, positive: np.ndarray, weights: np.ndarray
) -> dict[str, Estimate]:
    right = called == positive
    return {
        "accuracy": Estimate.of(Rate.of(right, weights)),
        "sensitivity": Estimate.of(Rate.of(right[positive], weights[positive])),
        "specificity": Estimate.of(Rate.of(right[~positive], weights[~positive])),
        "auc": auc(probability, positive, weights),
    }


def auc(probability: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> Estimate:
    """The area under the ROC curve, with Newcombe's score interval.

    The interval holds each area from which the observed one is within 1.96 standard errors. Unlike
    DeLong's, it keeps its width when a small test set happens to separate perfectly.
    """
    level = np.unique(probability, return_inverse=True)[1]
    ups, downs = np.bincount(level, weights * positive), np.bincount(level, weights * ~positive)
    m, n = ups.sum(), downs.sum()
    total = round(float(m + n), 9)
    if not m or not n:
        return Estimate(np.nan, np.nan, np.nan, total)
    area = min(float(ups @ (downs.cumsum() - downs / 2) / (m * n)), 1.0)
    t = np.append(np.linspace(0, 1, 10_001), area)
    spread = 1 + max((m + n) / 2 - 1, 0) * ((1 - t) / (2 - t) + t / (1 + t))
    inside = t[(t - area) ** 2 <= _Z**2 * t * (1 - t) * spread / (m * n)]
    return Estimate(area, float(inside.min()), float(inside.max()), total)


def calibration(
    probability: np.ndarray, positive: np.ndarray, weights: np.ndarray
) -> list[tuple[float, Rate]]:
    """The mean probability and the rate of positives, in up to ten groups of about equal size."""
    groups = int(np.clip(weights.sum() // 10, 1, 10))
    group = np.digitize(probability, np.quantile(probability, np.arange(1, groups) / groups))
    members = [group == g for g in np.unique(group)]
    return [
        (np.average(probability[m], weights=weights[m]), Rate.of(positive[m], weights[m]))
        for m in members
    ]
