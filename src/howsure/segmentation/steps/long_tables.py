"""From arrays with named axes to tables with a row for each cell."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from howsure.segmentation.analysis.averages import bootstrap, mean_over_subjects

Axes = dict[str, Sequence[Any]]


def long_table(axes: Mapping[str, Sequence[Any]], **columns: np.ndarray) -> pd.DataFrame:
    index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    return pd.DataFrame({name: v.ravel() for name, v in columns.items()}, index).reset_index()


def averaged(values: np.ndarray, name: str) -> dict[str, np.ndarray]:
    """Columns for the mean over subjects, with its spread, its 95% interval and its count."""
    mean, deviation, count = mean_over_subjects(values)
    low, high = bootstrap(values)
    return {
        name: mean,
        f"{name}_sd": deviation,
        f"{name}_low": low,
        f"{name}_high": high,
        "subjects": count,
        "missing": len(values) - count,
    }
