"""Van Daalen's uncertainty: Manhattan distances to the nearest training patients of each class.

Arrays with a last axis of two hold the negative class, then the positive.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from howsure.evidence import AMBER, GREEN, RED

_TREE_UP_TO = 5  # features; with more, comparing every pair is faster than a k-d tree
_PAIRS_AT_ONCE = 250_000
_THREADS_FROM = 5_000_000  # pairs; below this, starting threads costs more than it saves


@dataclass(frozen=True)
class Neighbours:
    """Training rows as points in the feature space.

    A distance to a class is the mean over its `k` nearest rows. The paper's k is 1.
    """

    points: np.ndarray
    positive: np.ndarray
    k: int

    @cached_property
    def _classes(self) -> list["_Search"]:
        return [_Search(self.points, np.flatnonzero(self.positive == c)) for c in (0, 1)]

    def query(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's distance to each class, and the nearest training row of each class."""
        found = [search.nearest(points, self.k) for search in self._classes]
        return (
            np.column_stack([distances.mean(axis=1) for distances, _ in found]),
            np.column_stack([rows[:, 0] for _, rows in found]),
        )

    def among_themselves(self, patients: np.ndarray) -> np.ndarray:
        """Each training row's distance to each class, leaving out all rows of its own patient."""
        reach = self.k + int(np.bincount(patients).max())
        columns = []
        for search in self._classes:
            distances, rows = search.nearest(self.points, reach)
            distances[patients[rows] == patients[:, None]] = np.inf
            columns.append(np.sort(distances, axis=1)[:, : self.k].mean(axis=1))
        return np.column_stack(columns)


class _Search:
    """Finds the nearest among some rows of `points`."""

    def __init__(self, points: np.ndarray, rows: np.ndarray) -> None:
        self._rows, self._points = rows, points[rows]
        self._tree = KDTree(self._points, 32) if points.shape[1] <= _TREE_UP_TO else None

    def nearest(self, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and the rows of each point's `k` nearest, from the nearest outward."""
        k, many = min(k, len(self._rows)), len(points) * len(self._rows) > _THREADS_FROM
        if self._tree is not None:
            distances, found = self._tree.query(
                points, range(1, k + 1), p=1, workers=-1 if many else 1
            )
            return distances, self._rows[found]
        blocks = np.array_split(points, 1 + len(points) * len(self._rows) // _PAIRS_AT_ONCE)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            parts = list((pool.map if many else map)(partial(self._compare, k=k), blocks))
        return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])

    def _compare(self, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        pairs, each = cdist(points, self._points, "cityblock"), np.arange(len(points))
        distances, found = np.empty((len(points), k)), np.empty((len(points), k), int)
        for rank in range(k):
            found[:, rank] = best = pairs.argmin(axis=1)
            distances[:, rank], pairs[each, best] = pairs[each, best], np.inf
        return distances, self._rows[found]


def scores(distances: np.ndarray) -> np.ndarray:
    """score(x) = D(x)² / a(x), for the distance D to class x and a to the other class.

    D = 0 scores 0, whatever a is. Otherwise a = 0 scores infinity.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(distances == 0, 0.0, distances**2 / distances[:, ::-1])


def final_class(score: np.ndarray, called: np.ndarray) -> np.ndarray:
    """Whether the positive class has the lower score. In a tie, the model's call stands."""
    negative, positive = score.T
    return np.where(np.isclose(negative, positive, rtol=1e-9, atol=0), called, positive < negative)


def percentile(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The percentage of `among` that is below each value; equal ones count half."""
    among = np.sort(among)
    below, up_to = among.searchsorted(values, "left"), among.searchsorted(values, "right")
    return 50 * (below + up_to) / len(among)


def distance_light(percentiles: np.ndarray, cutoffs: tuple[float, float]) -> np.ndarray:
    """The paper's light: green below the first cut-off, red above the second, amber between."""
    return np.select([percentiles < cutoffs[0], percentiles > cutoffs[1]], [GREEN, RED], AMBER)


def summary(spacing: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """The paper's Table 1, as [from class, to class, (minimum, q1, median, q3, maximum)]."""
    quantiles = [0, 0.25, 0.5, 0.75, 1]
    return np.stack([np.quantile(spacing[positive == c], quantiles, axis=0).T for c in (0, 1)])
