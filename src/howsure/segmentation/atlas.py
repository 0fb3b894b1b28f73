"""Resampling volumes, through a layout that lets torch's 2-D kernel do it.

On a CPU that kernel is vectorised and the 3-D one is not. So a volume's planes are laid side by
side in one large picture, and a point is interpolated in the two planes that it lies between.
"""

import torch
from torch import Tensor
from torch.nn import functional

from howsure.segmentation.slabs import for_each

# Planes in each row of the picture. In a single column, float32 would place a point of a BraTS
# scan only to within 0.005 voxels; this way it is within 0.0005.
_ACROSS = 16


class Atlas:
    """Volumes (channel, x, y, z). Each row of planes ends with the first plane of the next."""

    def __init__(self, volumes: Tensor) -> None:
        channels, nx, ny, nz = volumes.shape
        self.shape, self.device = (nx, ny, nz), volumes.device
        across = min(nx, _ACROSS)
        rows = volumes.new_empty(channels, -(-nx // across), ny, across + 1, nz)

        def fill(row: int) -> None:
            planes = volumes[:, row * across : (row + 1) * across + 1].transpose(1, 2)
            rows[:, row, :, : planes.shape[2]] = planes
            rows[:, row, :, planes.shape[2] :] = planes[:, :, -1:]

        for_each(fill, range(rows.shape[1]), self.device)
        picture = rows.view(1, channels, -1, (across + 1) * nz)
        self._near, self._far = picture[..., :-nz], picture[..., nz:]

    def at(self, places: Tensor) -> Tensor:
        """Trilinear values (channel, ...) at places (3, ...), in voxels and within the volumes."""
        x, y, z = places.flatten(1, -2)
        (_, ny, nz), (height, width) = self.shape, self._near.shape[2:]
        plane = x.floor()
        row = (plane / _ACROSS).floor_()
        column = torch.add(plane, row, alpha=-_ACROSS)
        # grid_sample wants pairs of numbers from −1 to 1, and complex() is the quickest to pair.
        down = torch.add(y, row, alpha=ny).sub_((height - 1) / 2).mul_(2 / height)
        along = torch.add(z, column, alpha=nz).sub_((width - 1) / 2).mul_(2 / width)
        grid = torch.view_as_real(torch.complex(along, down))[None]
        near, far = (
            functional.grid_sample(picture, grid, "bilinear", "border", align_corners=False)
            for picture in (self._near, self._far)
        )
        return near.lerp_(far, x - plane).view(-1, *places.shape[1:])
