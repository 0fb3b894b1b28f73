"""Reading a subject's scans and labels onto one grid."""

from collections.abc import Mapping, Sequence

import numpy as np

from howsure.files import StrPath
from howsure.images.grids import Grid
from howsure.images.nifti import read_volume
from howsure.segmentation.data.subjects import label_values


def read_scans(
    paths: Sequence[StrPath], grid: Grid, volumes: int = 1, channels: Sequence[int] = (0,)
) -> np.ndarray:
    """Raw intensities (modality, x, y, z) in the axis order of `grid`.

    Each file holds so many `volumes`, of which `channels` are read. NaN, with which some tools
    fill the background, is read as 0.
    """
    scans = np.empty((len(paths), len(channels), *grid.shape), np.float32)
    for targets, path in zip(scans, paths, strict=True):
        voxels, own = read_volume(path, volumes)
        turned = own.turn(np.nan_to_num(voxels), grid.orientation)
        for target, channel in zip(targets, channels, strict=True):
            target[:] = turned[..., channel] if volumes > 1 else turned
    return scans.reshape(-1, *grid.shape)


def read_regions(path: StrPath, regions: Mapping[str, Sequence[int]], grid: Grid) -> np.ndarray:
    """Whether each voxel is in each region, (region, x, y, z)."""
    voxels, own = read_volume(path)
    labels = own.turn(np.nan_to_num(voxels).round(), grid.orientation)
    lone = len(label_values(regions)) == 1  # then a mask may store it as 1 or as 255
    masks = np.zeros((*grid.shape, len(regions)), bool, order="F")
    for index, values in enumerate(regions.values()):
        for value in values:
            masks[..., index] |= labels != 0 if lone else labels == value
    return np.moveaxis(masks, -1, 0)
