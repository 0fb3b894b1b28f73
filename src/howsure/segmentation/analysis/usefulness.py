"""How well a map finds the voxels that a segmentation gets wrong.

Maps hold at most 65,536 levels. So each metric comes, exactly, from a count of voxels by level
and outcome, and no map is ever sorted.
"""

from dataclasses import dataclass

import numpy as np

METRICS = ("auroc", "auprc", "qu_brats")
BINS = 10
FAR = 20.0  # millimetres from the boundary, beyond which all voxels are alike
_TN, _FP, _FN, _TP = range(4)


@dataclass(frozen=True)
class Tally:
    """Voxels by place (in the brain, outside it), outcome (TN, FP, FN, TP) and map value."""

    counts: np.ndarray
    values: np.ndarray

    def metrics(self) -> list[float]:
        return [*self.ranking(), self.qu_brats()]

    def ranking(self) -> tuple[float, float]:
        """AUROC, and AUPRC as average precision, for the wrong voxels inside the brain."""
        inside = self.counts[0]
        rank = np.unique(-self.values, return_inverse=True)[1]
        wrong = np.bincount(rank, inside[_FP] + inside[_FN])
        right = np.bincount(rank, inside[_TN] + inside[_TP])
        if not wrong.any() or not right.any():
            return np.nan, np.nan
        found, raised = wrong.cumsum(), (wrong + right).cumsum()
        auroc = (right * (found - wrong / 2)).sum() / (wrong.sum() * right.sum())
        return auroc, (wrong * found / np.maximum(raised, 1)).sum() / wrong.sum()

    def qu_brats(self) -> float:
        """The mean of the areas under Dice, 1 − FTP and 1 − FTN, as voxels are removed."""
        thresholds = np.linspace(0, 100, 41)
        kept = percent(self.values, self.values.max())[:, None] <= thresholds
        left = self.counts @ kept.astype(float)
        _, fp, fn, tp = left.sum(0)
        in_brain = [(left[0, outcome], left[0, outcome, -1]) for outcome in (_TP, _TN)]
        curves = [(2 * tp, 2 * tp + fp + fn), *in_brain]
        shares = [np.divide(a, b, out=np.ones_like(a), where=b > 0) for a, b in curves]
        return float(np.trapezoid(np.mean(shares, axis=0), thresholds / 100))

    def reliability(self) -> np.ndarray:
        """With probabilities as values: (voxels, their sum, true voxels) × bin, in the brain."""
        inside = self.counts[0]
        bins = np.minimum(self.values * BINS, BINS - 1).astype(int)
        columns = (inside.sum(0), inside.sum(0) * self.values, inside[_FN] + inside[_TP])
        return np.array([np.bincount(bins, column, BINS) for column in columns])


class Outcomes:
    """Where one segmentation is right and wrong. Arrays are flat."""

    def __init__(self, predicted: np.ndarray, truth: np.ndarray, brain: np.ndarray) -> None:
        self._voxels = np.flatnonzero(brain | predicted | truth)
        p, t, b = (mask[self._voxels] for mask in (predicted, truth, brain))
        self._codes = p + 2 * t + 4 * ~b

    def tally(self, steps: np.ndarray, step: float) -> Tally:
        """Count a map that holds whole numbers of `step`."""
        peak = int(steps.max())
        levels = steps[self._voxels].astype(np.intp)
        counts = np.bincount(levels * 8 + self._codes, minlength=8 * (peak + 1)).reshape(-1, 8)
        used = counts.sum(1) > 0
        used[peak] = True  # it sets the scale of 0 to 100, even from outside the brain
        return Tally(counts[used].T.reshape(2, 4, -1), np.flatnonzero(used) * step)


def percent(values: np.ndarray, peak: float) -> np.ndarray:
    """A map as QU-BraTS wants it: whole numbers, from 0 to 100 at the map's peak."""
    return np.rint(values * (100 / (peak or 1))).astype(np.uint8)


def calibration_error(reliability: np.ndarray) -> np.ndarray:
    """The expected calibration error of (..., 3, bin), as `Tally.reliability` gives it."""
    voxels, expected, true = np.moveaxis(reliability, -2, 0)
    return np.abs(expected - true).sum(-1) / voxels.sum(-1)


def boundary_distance(mask: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Millimetres to the nearest voxel on the other side of the mask's boundary, up to FAR."""
    from scipy.ndimage import distance_transform_edt, find_objects

    distance = np.full_like(mask, FAR, np.float32)
    if mask.any() and not mask.all():
        reach = np.ceil(FAR / spacing).astype(int)
        tight = find_objects(mask.view(np.uint8))[0]
        box = tuple(
            slice(max(s.start - n, 0), s.stop + n) for s, n in zip(tight, reach, strict=True)
        )
        sides = (distance_transform_edt(side, spacing) for side in (mask[box], ~mask[box]))
        distance[box] = np.minimum(sum(sides), FAR)
    return distance
