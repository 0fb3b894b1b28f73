"""Where an image's voxels lie, and lossless turns between axis orders."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from nibabel import Nifti1Header, orientations

from howsure.errors import InputError

MAX_VOXELS = 2**30
_MAX_VOXEL_MM = 100
_MILLIMETRES = {
    **dict.fromkeys(("", "unknown", "mm", "millimeter", "millimetre"), 1.0),
    **dict.fromkeys(("um", "µm", "micron", "micrometer", "micrometre"), 0.001),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("m", "meter", "metre"), 1000.0),
}

# Two grids are one if no voxel is further than this share of a voxel from its twin.
TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class Grid:
    shape: tuple[int, ...]
    affine: np.ndarray
    """Voxel indices to RAS millimetres."""
    header: Nifti1Header | None = None
    """Of the NIfTI file that this grid was read from, whose geometry an output must repeat."""

    @property
    def orientation(self) -> str:
        """Where each axis points, such as "LPS"."""
        return "".join(orientations.aff2axcodes(self.affine))

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    def turned(self, orientation: str) -> "Grid":
        """The same voxels in the same places, with the axes swapped and reversed."""
        change = self._change(orientation)
        shape = tuple(self.shape[axis] for axis in np.argsort(change[:, 0]))
        return Grid(shape, self.affine @ orientations.inv_ornt_aff(change, self.shape))

    def turn(self, voxels: np.ndarray, orientation: str) -> np.ndarray:
        """A view of `voxels`, whose first three axes lie on this grid, on the turned grid."""
        return orientations.apply_orientation(voxels, self._change(orientation))

    def mismatch(self, other: "Grid") -> str | None:
        """How `other` differs from this grid in more than axis order and rounding, if it does."""
        other = other.turned(self.orientation)
        if other.shape != self.shape:
            theirs, ours = (" × ".join(map(str, grid.shape)) for grid in (other, self))
            return f"{theirs} voxels against {ours}"
        corners = np.array([(*c, 1) for c in product(*((0, n - 1) for n in self.shape))])
        offsets = (corners @ (other.affine - self.affine).T)[:, :3]
        worst = offsets[np.linalg.norm(offsets, axis=1).argmax()]
        if np.linalg.norm(worst) <= TOLERANCE * self.spacing.min():
            return None
        return f"offset by up to ({', '.join(f'{mm + 0:.4g}' for mm in worst.round(4))}) mm"

    def _change(self, orientation: str) -> np.ndarray:
        return orientations.ornt_transform(
            orientations.io_orientation(self.affine), orientations.axcodes2ornt(orientation)
        )


def convert_to_millimetres(image: object, affine: np.ndarray, unit: str) -> np.ndarray:
    """`affine`, whose lengths are in the `unit` that the header of `image` states."""
    if (factor := _MILLIMETRES.get(unit.lower().removesuffix("s"))) is None:
        raise InputError(f"{image}: its header has the length unit {unit!r}; expected mm")
    converted = np.diag([factor, factor, factor, 1]) @ affine
    if factor > 1 and (side := np.linalg.norm(converted[:3, :3], axis=0).min()) > _MAX_VOXEL_MM:
        raise InputError(
            f"{image}: its header has the length unit {unit!r}, which makes a voxel {side:g} mm "
            "wide. If its lengths are millimetres, correct that unit"
        )
    return converted


def check_size(image: object, shape: tuple[int, ...]) -> None:
    """Refuse an image that is too large, before its voxels are read."""
    if math.prod(map(int, shape)) > MAX_VOXELS:
        size = " × ".join(map(str, shape))
        raise InputError(f"{image}: is {size}, above the limit of {MAX_VOXELS:,} voxels")
