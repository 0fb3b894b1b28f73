"""A subject's scans on the device, and the part of them that a network gets to see."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from howsure.images.grids import Grid
from howsure.segmentation.foreground import Box, crop
from howsure.segmentation.slabs import VOXELS


@dataclass(frozen=True, eq=False)
class Scan:
    intensities: Tensor
    """Raw, (modality, x, y, z)."""
    foreground: Tensor
    """(x, y, z). The network ignores the intensities elsewhere."""
    grid: Grid
    slab: int = VOXELS["cpu"]
    """How many voxels are worked on at once."""

    @cached_property
    def minimum(self) -> Tensor:
        return self.intensities.amin((1, 2, 3), keepdim=True)

    @cached_property
    def outline(self) -> np.ndarray:
        """The first and last foreground voxel of each line along z, (point, 3)."""
        lines = self.foreground.any(2)
        filled = self.foreground[lines].byte()
        first, last = filled.argmax(1), filled.shape[1] - 1 - filled.flip(1).argmax(1)
        ends = [torch.column_stack([lines.nonzero(), z]) for z in (first, last)]
        return torch.cat(ends).cpu().numpy()


@dataclass(frozen=True, eq=False)
class View:
    """A scan, perturbed or not, inside a box that holds all of its foreground.

    A brain fills a sixth of its scan, so working inside the box saves most of the time. It crops
    nothing: perturbations are still those of the whole grid, and the network gets the whole grid.
    """

    intensities: Tensor
    foreground: Tensor
    box: Box
    grid: Grid

    def pasted(self, inside: Tensor) -> Tensor:
        """A tensor (..., x, y, z) that fills the box, on the whole grid, with zeros around it."""
        whole = inside.new_zeros(*inside.shape[:-3], *self.grid.shape)
        crop(whole, self.box).copy_(inside)
        return whole
