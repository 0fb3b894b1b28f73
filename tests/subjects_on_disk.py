"""Tiny synthetic subjects, written as users' data sets are."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from nibabel.affines import from_matvec

from howsure import settings
from howsure.errors import InputError
from howsure.planning import make_plans

MODALITIES = ["t1", "t1ce", "t2", "flair"]
SHAPE = (7, 6, 5)
AFFINE = from_matvec(np.diag([-1.0, -1.5, 2.5]), [11, -7, 3])
SCANS = np.random.default_rng(0).integers(1, 999, (4, *SHAPE)).astype(np.int16)
TISSUE = np.random.default_rng(1).integers(0, 4, SHAPE)  # none, necrosis, oedema, enhancing
CODES = {"brats": [0, 1, 2, 4], "brats2023": [0, 1, 2, 3], "decathlon": [0, 2, 1, 3]}
REGIONS = np.array([TISSUE > 0, np.isin(TISSUE, [1, 3]), TISSUE == 3])


def coded(scheme="brats"):
    return np.array(CODES[scheme], np.uint8)[TISSUE]


def save(path, voxels, affine=AFFINE, orientation=None):
    image = nib.Nifti1Image(voxels, affine)
    if orientation:
        own, new = nib.io_orientation(affine), nib.orientations.axcodes2ornt(orientation)
        image = image.as_reoriented(nib.orientations.ornt_transform(own, new))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)
    return Path(path)


def write_brats(root, *names, label=True):
    for name in names:
        folder = Path(root, name)
        for modality, scan in zip(MODALITIES, SCANS, strict=True):
            save(folder / f"{folder.name}_{modality}.nii.gz", scan)
        if label:
            save(folder / f"{folder.name}_seg.nii.gz", coded())


def plan(data="data", voxels=True, seconds=None, **changes):
    config = settings.complete({"segmentation": {"data": str(data), **changes}})
    return make_plans(config, voxels, seconds).segmentation


def refusal(*arguments, **changes):
    with pytest.raises(InputError) as caught:
        plan(*arguments, **changes)
    return str(caught.value)
