"""The scan that a region's maps are shown with."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from howsure.images.grids import Grid
from howsure.segmentation.data.volumes import read_scans


def clearest(region: str, modalities: Sequence[str]) -> int:
    """Which modality shows the region best."""
    wanted = "flair" if region == "whole" else "t1ce"
    return modalities.index(wanted) if wanted in modalities else 0


def read_modality(subject: dict[str, Any], modality: int, grid: Grid) -> np.ndarray:
    """One of a subject's scans, (x, y, z) in the axis order of `grid`."""
    file, channel = divmod(modality, len(subject["channels"]))
    channels = [subject["channels"][channel]]
    return read_scans([subject["scans"][file]], grid, subject["volumes"], channels)[0]
