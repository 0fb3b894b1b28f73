"""How much uncertainty maps depend on their case. Arrays are (case, voxel); missing is NaN."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_CHUNK = 2**17  # voxels at a time


@dataclass(frozen=True, eq=False)
class Comparison:
    """One region's maps of one measure, across the cases."""

    median: np.ndarray
    iqr: np.ndarray
    r: np.ndarray
    explained: np.ndarray
    level: np.ndarray
    mask: np.ndarray
    """The indices of the voxels whose median entropy is above 0."""
    uncertain: list[np.ndarray]
    """Where each case's entropy is above 0, as packed bits."""


def compare(
    maps: Sequence[np.ndarray], scales: Sequence[float], entropy: Comparison | None = None
) -> Comparison:
    """Of maps[i] × scales[i]. Measures other than entropy need its comparison, for the masks."""
    median, iqr = median_and_iqr(maps, scales)
    mask = entropy.mask if entropy else np.flatnonzero(median > 0)
    uncertain = entropy.uncertain if entropy else [np.packbits(values > 0) for values in maps]
    r = correlations(gather(maps, scales, mask))
    levels = [
        scale * level(values, np.unpackbits(bits, count=len(values)).view(bool))
        for values, scale, bits in zip(maps, scales, uncertain, strict=True)
    ]
    return Comparison(median, iqr, r, explained_variance(r), np.array(levels), mask, uncertain)


def median_and_iqr(
    maps: Sequence[np.ndarray], scales: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """Voxelwise across the cases, with NumPy's default quantiles, of maps[i] × scales[i] ≥ 0."""
    median, iqr = np.zeros((2, len(maps[0])), np.float32)
    places = np.array([0.25, 0.5, 0.75]) * (len(maps) - 1)
    below, above = np.floor(places).astype(int), np.ceil(places).astype(int)
    # Where so many cases are 0 that the upper quartile is, which is nearly everywhere, all is 0.
    non_zero = np.zeros(len(median), np.uint8)
    for values in maps:
        non_zero += values > 0
    active = np.flatnonzero(non_zero >= len(maps) - above[-1])
    for start in range(0, len(active), _CHUNK):
        voxels = active[start : start + _CHUNK]
        ordered = np.sort(gather(maps, scales, voxels).T.copy(), axis=1)
        low, high = ordered[:, below], ordered[:, above]
        q1, q2, q3 = (low + (high - low) * (places - below).astype(np.float32)).T
        median[voxels], iqr[voxels] = q2, q3 - q1
    return median, iqr


def gather(maps: Sequence[np.ndarray], scales: Sequence[float], voxels: np.ndarray) -> np.ndarray:
    """The scaled values of some voxels, (case, voxel)."""
    return np.stack([m[voxels] * np.float32(s) for m, s in zip(maps, scales, strict=True)])


def correlations(values: np.ndarray) -> np.ndarray:
    """Pearson's r for each pair of cases. A constant map, or no voxels, has none."""
    r = np.full((len(values), len(values)), np.nan)
    if values.size and (varied := np.ptp(values, axis=1) > 0).any():
        r[np.ix_(varied, varied)] = np.corrcoef(values[varied])
        r[varied, varied] = 1
    return r


def explained_variance(r: np.ndarray) -> np.ndarray:
    """Each component's share, in a PCA with standardised cases as variables.

    That PCA's variances are the eigenvalues of the correlation matrix. Cases without a
    correlation are left out, so as many components are missing.
    """
    present = ~np.isnan(np.diag(r))
    shares = np.full(len(r), np.nan)
    variances = np.linalg.eigvalsh(r[np.ix_(present, present)])[::-1].clip(min=0)
    shares[: len(variances)] = variances / len(variances)
    return shares


def level(values: np.ndarray, uncertain: np.ndarray) -> float:
    """A map's mean over the voxels at which its case's entropy is above 0."""
    return float(values[uncertain].mean(dtype=np.float64)) if uncertain.any() else np.nan


def dice(a: np.ndarray, b: np.ndarray) -> float:
    """The overlap of two masks. Two empty masks agree fully."""
    size = np.count_nonzero(a) + np.count_nonzero(b)
    return 2 * np.count_nonzero(a & b) / size if size else 1.0
