"""The features of one subject under each sampled segmentation."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from howsure.files import StrPath
from howsure.images.nifti import read_volume
from howsure.radiomics.features import Lesion
from howsure.radiomics.lesions import ORIENTATION
from howsure.radiomics.outlines import Outlines, measure_outlines, without_specks
from howsure.radiomics.scans import extraction_of
from howsure.segmentation.maps import MapFile
from howsure.segmentation.samples import read_masks


def measure_subject(
    job: Mapping[str, Any], plain: StrPath, samples: StrPath, record: Sequence[str]
) -> Outlines:
    """The subject's own contour is the unperturbed network's. `job` is `Contours.job`."""
    prediction = MapFile(plain)
    own, grid = prediction.grid, prediction.grid.turned(ORIENTATION)
    image, stored = read_volume(job["scan"], job["volumes"])

    def turned(mask: np.ndarray) -> np.ndarray:
        return own.turn(without_specks(mask), ORIENTATION)

    lesion = Lesion(
        image=stored.turn(image[..., job["channel"]] if job["volumes"] > 1 else image, ORIENTATION),
        mask=turned(prediction.volume(job["region"]) > 0.5),
        axes=grid.affine[:3, :3],
        start=(0, 0, 0),
        scan_shape=grid.shape,
    )
    masks = map(turned, read_masks(samples, own.shape))
    return measure_outlines(lesion, masks, extraction_of(record), job["source"])
