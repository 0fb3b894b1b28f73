"""A case's samples.npz: a little about each single sample, beside the maps of them all.

volumes     (sample, region) voxels with a probability above a half
overlaps    (sample, region) those of them that the plain prediction has too
probes      (region, probe) voxels, as flat indices in the maps' own Fortran order
values      (sample, region, probe) probabilities there, in 250 levels; 255 is out of view
mask_N      sample N's voxels of one region, as gaps between flat indices; only if asked for
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from nibabel.affines import apply_affine

from howsure.files import StrPath, atomic
from howsure.images.grids import Grid

FORMAT = 1
LEVELS, MISSING = 250, 255


def write_samples(
    path: StrPath,
    arrays: Mapping[str, np.ndarray],
    masks: Sequence[np.ndarray],
    grid: Grid,
    own: Grid,
) -> None:
    """`probes` and `masks` come as C-order indices on `grid`, and are stored for `own`."""

    def on_own_grid(flat: np.ndarray) -> np.ndarray:
        voxels = np.stack(np.unravel_index(flat, grid.shape), axis=-1)
        turned = apply_affine(np.linalg.inv(own.affine) @ grid.affine, voxels).round().astype(int)
        return np.ravel_multi_index(tuple(np.moveaxis(turned, -1, 0)), own.shape, order="F")

    content: dict = {**arrays, "format": FORMAT, "probes": on_own_grid(arrays["probes"])}
    for index, mask in enumerate(masks):
        content[f"mask_{index}"] = np.diff(np.sort(on_own_grid(mask)), prepend=0).astype(np.uint32)
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, **content)


def read_samples(path: StrPath) -> dict[str, np.ndarray]:
    with np.load(path) as archive:
        return {name: archive[name] for name in ("volumes", "overlaps", "probes", "values")}


def read_masks(path: StrPath, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    """Each sample's mask (x, y, z), on the subject's own grid."""
    with np.load(path) as archive:
        for index in range(len(archive["volumes"])):
            mask = np.zeros(shape, bool, order="F")
            mask.ravel("K")[archive[f"mask_{index}"].cumsum()] = True
            yield mask
