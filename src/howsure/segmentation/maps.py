"""Map files: NIfTI with regions along the fourth axis, as scaled uint16, with a JSON sidecar.

The scale is a power of two and there is no offset, so 0, 0.5 and 1 are stored exactly.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import nibabel as nib
import numpy as np
from isal import igzip
from nibabel.arrayproxy import ArrayProxy

from howsure.files import StrPath, atomic, write_json
from howsure.images.grids import Grid
from howsure.images.nifti import get_grid, make_image

FORMAT = 1
SAMPLED = ("mean", "entropy", "variance", "mutual_information")  # what each sampling job writes
_FINEST_STEP = 2.0**-20  # below this lies float32's rounding, not uncertainty


def step_for(peak: float) -> float:
    """The finest step in which values up to `peak` fit 16 bits."""
    return 2.0 ** math.ceil(math.log2(max(peak / 65535, _FINEST_STEP)))


def sidecar(path: StrPath) -> Path:
    return Path(str(path).removesuffix(".nii.gz") + ".json")


def write_map(
    path: StrPath, steps: np.ndarray, step: float, grid: Grid, about: dict[str, Any]
) -> None:
    """Write `steps` (x, y, z, region), whole numbers of `step`. Fortran order is quickest."""
    image = make_image(steps, grid)
    image.header.set_slope_inter(step, 0)
    write_json(sidecar(path), {"format": FORMAT, **about})
    with (
        atomic(path) as partial,
        partial.open("wb") as file,
        igzip.IGzipFile("", "wb", fileobj=file, mtime=0) as stream,
    ):
        image.to_stream(stream)


class MapFile:
    """A map on disk, read one region at a time."""

    def __init__(self, path: StrPath) -> None:
        self.path = path
        image = nib.Nifti1Image.from_filename(path)
        self.grid = get_grid(image, path)
        self.regions = image.shape[3]
        stored = cast(ArrayProxy, image.dataobj)
        self.step: float = stored.slope
        self._offset: int = stored.offset

    def steps(self, first: int = 0) -> Iterator[np.ndarray]:
        """Each region from `first` on, as a flat array of whole steps, in Fortran order."""
        size = 2 * math.prod(self.grid.shape)
        with igzip.open(self.path) as stream:
            stream.seek(self._offset + first * size)
            for _ in range(first, self.regions):
                yield np.frombuffer(stream.read(size), np.uint16)

    def volume(self, region: int) -> np.ndarray:
        """One region's values, (x, y, z)."""
        steps = next(self.steps(region)).reshape(self.grid.shape, order="F")
        return steps * np.float32(self.step)
