"""The figures over subjects, for one region and measure."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from howsure.segmentation.analysis.averages import mean
from howsure.segmentation.analysis.noise import MEASURES
from howsure.segmentation.figures import statistics
from howsure.segmentation.figures.words import UNITS, describe, subjects
from howsure.segmentation.summaries import Summaries


def statistics_figure(
    kind: str,
    summaries: Summaries,
    cases: statistics.Cases,
    regions: Sequence[str],
    region: str,
    measure: str,
    shown: Sequence[str],
) -> Figure:
    """`kind` is correlation, levels or pca. The first has a panel for each subject in `shown`."""
    name = {"correlation": "r", "levels": "level", "pca": "explained"}[kind]
    values = summaries[f"{name}_{measure}"][:, list(regions).index(region)]
    present = np.count_nonzero(~np.isnan(values.reshape(len(values), -1)).all(1))
    count = subjects(int(present)) + f" (of {len(values)})" * bool(present < len(values))
    about = describe(region, measure)
    if kind == "levels":
        unit = f"{UNITS[measure]}, mean where entropy > 0"
        return statistics.draw_levels(values, cases, f"{about}: level in {count}", unit)
    if kind == "pca":
        return statistics.draw_explained(values, f"{about}: PCA, mean ± SD of {count}")
    repeats = summaries["r_repeat"][:, list(regions).index(region), MEASURES.index(measure)]
    values = np.concatenate([values, repeats[:, None]], axis=1)
    matrices = {f"Mean of {count}": mean(values)}
    matrices |= {subject: values[summaries.subjects.index(subject)] for subject in shown}
    return statistics.draw_correlations(matrices, cases, f"{about}: correlation between cases")
