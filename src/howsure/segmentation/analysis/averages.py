"""Means over subjects, who lie along the first axis. Missing values are left out."""

import numpy as np

_RESAMPLES = 2000


def mean_over_subjects(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the standard deviation (n − 1) and the count."""
    present = ~np.isnan(values)
    count = present.sum(0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.sum(values, 0, where=present) / count
        deviation = np.sqrt(np.sum((values - mean) ** 2, 0, where=present) / (count - 1))
    return mean, np.where(count > 1, deviation, np.nan), count


def mean(values: np.ndarray, axis: int = 0) -> np.ndarray:
    return mean_over_subjects(np.moveaxis(values, axis, 0))[0]


def bootstrap(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 95% percentile interval of the mean, resampling subjects. It needs two of them."""
    n, flat = len(values), values.reshape(len(values), -1)
    present = ~np.isnan(flat)
    ends = np.full((2, flat.shape[1]), np.nan)
    if (enough := present.sum(0) > 1).any():
        draws = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), _RESAMPLES).astype(float)
        with np.errstate(invalid="ignore"):
            means = draws @ np.nan_to_num(flat[:, enough]) / (draws @ present[:, enough])
        ends[:, enough] = np.nanquantile(means, [0.025, 0.975], axis=0)
    low, high = ends.reshape(2, *values.shape[1:])
    return low, high
