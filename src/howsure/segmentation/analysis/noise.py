"""How well a map would agree with itself under another seed, from one run's samples."""

import numpy as np

from howsure.segmentation.samples import LEVELS, MISSING

MEASURES = ("entropy", "variance", "predictive_entropy", "mutual_information")
_SPLITS = 15
_FEWEST_VOXELS = 10
_FEWEST_SAMPLES = 10  # that are ever advised: the estimate is not validated below this


def repeatability(values: np.ndarray, samples: int) -> np.ndarray:
    """r_repeat of each of MEASURES, for maps of so many `samples`.

    `values` (sample, voxel) are probabilities as samples.npz holds them. They are split into
    halves at random, and the halves' maps are correlated. One odd sample can decide a split, so
    the median of several is taken, and then scaled from a half to the whole by Spearman-Brown.
    """
    half = len(values) // 2
    if half < 2 or values.shape[1] < _FEWEST_VOXELS:
        return np.full(len(MEASURES), np.nan)
    places = np.random.default_rng(0).permuted(
        np.tile(np.arange(len(values)), (_SPLITS, 1)), axis=1
    )
    maps = measures_of(values, np.concatenate([places // half == 0, places // half == 1]))
    maps -= maps.mean(-1, keepdims=True)
    a, b = maps[:, :_SPLITS], maps[:, _SPLITS:]
    spread = np.sqrt((a * a).sum(-1) * (b * b).sum(-1))
    varied = spread > 1e-10 * values.shape[1]
    # A half that is constant while the other is not repeats nothing.
    r = np.divide((a * b).sum(-1), spread, out=np.zeros_like(spread), where=varied)
    constant = np.ptp(measures_of(values, np.ones((1, len(values))))[:, 0], axis=-1) < 1e-7
    return np.where(
        constant, np.nan, spearman_brown(np.median(r, axis=1).clip(0, 1), samples / half)
    )


def measures_of(values: np.ndarray, members: np.ndarray) -> np.ndarray:
    """(measure, group, voxel), where `members` (group, sample) says who is in each group."""
    seen = values != MISSING
    members = members.astype(float)
    count = np.maximum(members @ seen, 1)
    p = np.where(seen, (values + 0.5) / LEVELS, 0)
    mean = members @ p / count
    bins = values // (LEVELS // 10)
    entropy = sum(_surprise(members @ (bins == b) / count) for b in range(10))
    total = binary_entropy(mean)
    variance = members @ p**2 / count - mean**2
    return np.array([entropy, variance, total, total - members @ binary_entropy(p) / count])


def spearman_brown(r: np.ndarray, times: float) -> np.ndarray:
    """The repeatability with so many `times` the samples."""
    return times * r / (1 + (times - 1) * r)


def samples_needed(r: np.ndarray, samples: np.ndarray | int, target: float) -> np.ndarray:
    """How many samples would bring repeatability `r` to `target`. Missing where r is 0."""
    with np.errstate(divide="ignore"):
        needed = samples * target * (1 - r) / (r * (1 - target))
    return np.where(r > 0, np.maximum(np.ceil(needed.round(6)), _FEWEST_SAMPLES), np.nan)


def binary_entropy(p: np.ndarray) -> np.ndarray:
    return _surprise(p) + _surprise(1 - p)


def _surprise(p: np.ndarray) -> np.ndarray:
    return -p * np.log(np.maximum(p, 1e-300))
