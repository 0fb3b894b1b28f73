"""The numbers that `summarise` and `judge` wrote for each subject, stacked for tables and figures.

Every array is (subject, region, ...), where the rest is:

    summary.npz     r_MEASURE          case, case
                    explained_MEASURE  component
                    level_MEASURE      case
                    dice               plain, and then each case
                    mask_voxels
    judgement.npz   r_repeat           measure, case
                    usefulness         measure, case, metric
                    baselines          entropy of the plain prediction and its boundary, metric
                    reliability        plain and then each case, 3, bin
                    spread, likeness   case
                    volume_range       2
                    volume, true_volume, agreement, sample_dice
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np


class Summaries:
    def __init__(self, paths: Sequence[str]) -> None:
        """A subject's files share a folder that is named after it."""
        self._files: dict[str, list[str]] = {}
        for path in paths:
            self._files.setdefault(Path(path).parent.name, []).append(path)
        self.subjects = list(self._files)

    def __getitem__(self, name: str) -> np.ndarray:
        return np.stack([_read(paths, name) for paths in self._files.values()])

    def by_measure(self, name: str, measures: Sequence[str]) -> np.ndarray:
        """(subject, region, measure, ...)"""
        return np.stack([self[f"{name}_{measure}"] for measure in measures], axis=2)


def _read(paths: list[str], name: str) -> np.ndarray:
    for path in paths:
        with np.load(path) as archive:
            if name in archive:
                return archive[name]
    raise KeyError(name)
