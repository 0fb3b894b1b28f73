"""Maps give the stability figures."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from howsure.api.sampling import Maps
from howsure.errors import InputError
from howsure.segmentation.analysis import stability
from howsure.segmentation.families import family
from howsure.segmentation.figures import statistics
from howsure.segmentation.figures.words import UNITS, describe

Measure = Literal["entropy", "variance", "mutual_information", "predictive_entropy"]


@dataclass(frozen=True, eq=False)
class Stability:
    """How one subject's maps of one region and measure depend on the case. Missing is NaN."""

    subject: str
    region: str
    measure: str
    median: np.ndarray = field(repr=False)
    """Across the cases, (x, y, z)."""
    iqr: np.ndarray = field(repr=False)
    correlation: pd.DataFrame = field(repr=False)
    """Pearson's r for each pair of cases, where the median entropy is above 0."""
    explained: pd.Series = field(repr=False)
    """Each principal component's share of the variance."""
    levels: pd.Series = field(repr=False)
    """Each case's mean, where its entropy is above 0."""
    families: dict[str, str] = field(repr=False)

    def figure(self, kind: Literal["correlation", "levels", "pca"] = "correlation") -> Figure:
        about = f"{describe(self.region, self.measure)}: {self.subject}"
        if kind == "correlation":
            matrices = {"Correlation between cases": self.correlation.to_numpy()}
            return statistics.draw_correlations(matrices, self.families, about)
        if kind == "levels":
            unit = f"{UNITS[self.measure]}, mean where entropy > 0"
            return statistics.draw_levels(self.levels.to_numpy()[None], self.families, about, unit)
        if kind == "pca":
            return statistics.draw_explained(self.explained.to_numpy()[None], about)
        raise InputError(f"there is no figure {kind!r}; there are correlation, levels and pca")


def compare(maps: Iterable[Maps], region: str, measure: Measure = "entropy") -> Stability:
    """Compare one subject's cases. From a generator, only this region's part of each is kept."""
    if measure not in UNITS:
        raise InputError(f"there is no measure {measure!r}; there are {', '.join(UNITS)}")
    kept: dict[str, list[np.ndarray]] = {"entropy": [], measure: []}
    families: dict[str, str] = {}
    scans = set()
    for each in maps:
        if region not in each.regions:
            raise InputError(f"there is no region {region!r}; there are {', '.join(each.regions)}")
        if each.case["name"] in families:
            raise InputError(f"two cases are named {each.case['name']!r}")
        families[each.case["name"]] = family(each.case)
        scans.add((each.subject, each.mean.shape[:3], each.affine.tobytes()))
        for name, volumes in kept.items():
            volumes.append(getattr(each, name)[..., each.regions.index(region)].flatten())
    if len(scans) != 1:
        raise InputError(f"compare needs the maps of one scan, but got those of {len(scans)}")

    [(subject, shape, _)], names, ones = scans, list(families), [1.0] * len(families)
    found = stability.compare(kept["entropy"], ones)
    if measure != "entropy":
        found = stability.compare(kept[measure], ones, found)
    return Stability(
        subject,
        region,
        measure,
        median=found.median.reshape(shape),
        iqr=found.iqr.reshape(shape),
        correlation=pd.DataFrame(found.r, names, names),
        explained=pd.Series(found.explained, range(1, len(names) + 1)),
        levels=pd.Series(found.level, names),
        families=families,
    )
