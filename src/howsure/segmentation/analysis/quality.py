"""How good a segmentation is likely to be, told without its label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from howsure.evidence import case_weights

COVERAGE = 0.9  # of a volume's interval
MIN_CALIBRATION_SUBJECTS = 9  # different patients: the fewest that a 90% conformal interval needs
_NEGLIGIBLE = 0.05


def soft_dice(predicted: np.ndarray, steps: np.ndarray, step: float) -> float:
    """The Dice that a mask can expect, if a map of mean probabilities is the truth's own.

    Probabilities below 0.05 count as 0: over millions of voxels they would outweigh a lesion.
    """
    likely = np.flatnonzero(steps >= int(np.ceil(_NEGLIGIBLE / step)))
    p = steps[likely] * step
    size = np.count_nonzero(predicted) + p.sum()
    return float(2 * p[predicted[likely]].sum() / size) if size else 1.0


def agreement(
    predicted: np.ndarray, soft_dices: Sequence[float], volumes: Sequence[np.ndarray]
) -> float:
    """A segmentation's score from 0 to 1, which rises with its likely Dice.

    It is the median of the cases' soft Dice, which a disruptive case cannot sway, times the Dice
    that the mask (x, y, z) keeps when it is shifted by one voxel. The second factor is there
    because samples can agree on a thin or small region more closely than any two raters would.

    An empty mask has a Dice of 0 or 1, and samples cannot tell which. It scores half the share of
    samples that are empty too, so that it is always reviewed.
    """
    if not (size := np.count_nonzero(predicted)):
        return float(np.mean(np.concatenate(volumes) == 0) / 2)
    along = (np.moveaxis(predicted, axis, 0) for axis in range(3) if predicted.shape[axis] > 1)
    kept = [np.count_nonzero(mask[1:] & mask[:-1]) / size for mask in along]
    return float(np.median(soft_dices) * np.mean(kept))


def sample_dice(size: int, volumes: Sequence[np.ndarray], overlaps: Sequence[np.ndarray]) -> float:
    """The samples' mean Dice with the plain prediction of `size` voxels: the usual score."""
    sizes, shared = size + np.concatenate(volumes), np.concatenate(overlaps)
    return float(np.divide(2 * shared, sizes, out=np.ones(len(sizes)), where=sizes > 0).mean())


def volume_range(plain: float, volumes: Sequence[np.ndarray]) -> np.ndarray:
    """The middle 90% of a typical case's volumes, stretched to hold the plain prediction's."""
    ends = [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]
    low, high = np.median([np.quantile(case, ends) for case in volumes], axis=0)
    return np.array([min(low, plain), max(high, plain)])


def fit_power(agreements: np.ndarray, dice: np.ndarray, patients: np.ndarray) -> float:
    """The power that brings agreement closest to the true Dice, or 1 with too few `patients`.

    One number keeps the subjects' order and stays inside [0, 1]. It is fitted by least squares,
    with one pseudo-observation whose agreement was right, which draws it toward 1.
    """
    if len(set(patients)) < MIN_CALIBRATION_SUBJECTS:
        return 1.0
    powers = np.geomspace(1 / 8, 8, 601)
    errors = np.append(agreements, 0.8) ** powers[:, None] - np.append(dice, 0.8)
    return float(powers[(errors**2 @ np.append(case_weights(patients), 1)).argmin()])


@dataclass(frozen=True)
class Widening:
    """The split-conformal margin that the samples' range needs to hold 90% of true volumes.

    It is added to the volumes' cube roots: a contour is wrong by a distance, whatever its size,
    and an empty one then needs no special rule.
    """

    margin: float | None
    """None with too few patients: 90% needs nine."""

    @classmethod
    def fit(cls, ranges: np.ndarray, true: np.ndarray, patients: np.ndarray) -> "Widening":
        """A patient's visits share one unit of weight, since they are not independent."""
        misses = ((np.cbrt(ranges) - np.cbrt(true)[:, None]) * [1, -1]).max(1)
        order = np.argsort(misses)
        required_weight = (len(set(patients)) + 1) * COVERAGE - 1e-9
        index = np.searchsorted(case_weights(patients)[order].cumsum(), required_weight)
        return cls(max(float(misses[order[index]]), 0) if index < len(misses) else None)

    def __call__(self, ranges: np.ndarray) -> np.ndarray:
        if not self.margin:
            return ranges
        return (np.cbrt(ranges) + np.array([-self.margin, self.margin])).clip(min=0) ** 3


def risk_coverage(expected: np.ndarray, dice: np.ndarray) -> np.ndarray:
    """The mean of 1 − Dice over the 1, 2, ... subjects that are expected to be best."""
    risks = 1 - dice[np.argsort(-expected, kind="stable")]
    return risks.cumsum() / np.arange(1, len(risks) + 1)
