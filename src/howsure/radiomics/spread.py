"""What other contours do to the features and the risk. Arrays in, numbers out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from howsure.evidence import AMBER, GREEN, RED
from howsure.radiomics.model import TOSS_UP


@dataclass(frozen=True)
class Spread:
    """One patient's risk under other contours."""

    probability: np.ndarray  # for each contour; NaN where it could not be measured
    threshold: float
    called: bool  # the class under the patient's own contour

    @property
    def flips(self) -> np.ndarray:
        return ~self.lost & ((self.probability >= self.threshold) != self.called)

    @property
    def lost(self) -> np.ndarray:
        return np.isnan(self.probability)

    @property
    def interval(self) -> np.ndarray:
        return interval(self.probability[~self.lost])

    @property
    def at_best(self) -> str:
        """The best light that these contours allow.

        A contour with nothing to measure does not support the class, so it counts as a flip does.
        """
        kept = np.mean(~self.flips & ~self.lost)
        return GREEN if kept == 1 else AMBER if kept >= TOSS_UP else RED


def interval(values: np.ndarray) -> np.ndarray:
    """The 2.5th, 50th and 97.5th percentiles along the first axis; NaN if it is empty."""
    if not len(values):
        return np.full((3, *values.shape[1:]), np.nan)
    return np.percentile(values, [2.5, 50, 97.5], axis=0)


def repeatability(patients: Sequence[np.ndarray]) -> np.ndarray:
    """Each feature's ICC(1,1), from each patient's contours × features. There must be two of each.

    It is the share of the variance that lies between patients, and not between one's contours, by
    a one-way analysis of variance with unequal groups. A constant feature has none.
    """
    counts = np.array([len(values) for values in patients])
    means = np.array([values.mean(axis=0) for values in patients])
    total, groups = counts.sum(), len(patients)
    between = counts @ (means - counts @ means / total) ** 2 / (groups - 1)
    within = counts @ np.array([values.var(axis=0) for values in patients]) / (total - groups)
    size = (total - counts @ counts / total) / (groups - 1)
    varies = np.ptp(np.vstack(patients), axis=0) > 0
    return (between - within) / np.where(varies, between + (size - 1) * within, np.nan)
