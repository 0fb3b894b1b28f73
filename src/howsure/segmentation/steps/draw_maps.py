"""Choosing and reading the slice that a subject's figure of maps shows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from howsure.segmentation.data.subjects import Regions
from howsure.segmentation.data.volumes import read_regions
from howsure.segmentation.figures.backdrop import clearest, read_modality
from howsure.segmentation.figures.maps import draw_maps
from howsure.segmentation.figures.words import UNITS, describe
from howsure.segmentation.maps import MapFile


def maps_figure(
    cases: Sequence[str],
    median: str,
    iqr: str,
    subject: dict[str, Any],
    modalities: list[str],
    regions: Regions,
    region: str,
    measure: str,
) -> Figure:
    """The axial slice with most of the true region or, without one, most uncertainty."""
    own = MapFile(median).grid
    grid = own.turned("LPS")

    def volume(path: str) -> np.ndarray:
        return own.turn(MapFile(path).volume(list(regions).index(region)), "LPS")

    scan = read_modality(subject, clearest(region, modalities), grid)
    truth = (
        read_regions(subject["label"], {region: regions[region]}, grid)[0]
        if subject["label"]
        else None
    )
    middle = volume(median)
    guides = [guide for guide in (truth, middle, scan != 0) if guide is not None and guide.any()]
    z = int(guides[0].sum((0, 1)).argmax())
    x, y = _around(scan[:, :, z] != 0)
    box = x, y, z
    place = f"axial slice {z + 1} of {grid.shape[2]}"
    return draw_maps(
        {Path(path).parent.name: volume(path)[box].copy() for path in cases},
        middle[box],
        volume(iqr)[box],
        scan[box],
        None if truth is None else truth[box],
        aspect=grid.spacing[1] / grid.spacing[0],
        title=f"{describe(region, measure)}: {subject['name']}, {place}",
        unit=UNITS[measure],
    )


def _around(tissue: np.ndarray) -> list[slice]:
    """The tissue's box with a margin, in which uncertainty outside the body shows."""
    box = []
    for line in (tissue.sum(1), tissue.sum(0)):
        first, last = np.flatnonzero(line)[[0, -1]] if line.any() else (0, line.size)
        margin = (last - first) // 12 + 1
        box.append(slice(max(0, first - margin), last + margin + 1))
    return box
