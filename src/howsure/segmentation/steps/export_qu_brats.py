"""Files for the QU-BraTS challenge: a segmentation, and a map from 0 to 100 for each region."""

from pathlib import Path

import numpy as np

from howsure.errors import InputError
from howsure.files import read_json
from howsure.images.nifti import make_image
from howsure.segmentation.analysis.noise import binary_entropy
from howsure.segmentation.analysis.usefulness import percent
from howsure.segmentation.maps import MapFile, sidecar

# Each region's name in the challenge, and its label there. Inner regions are painted last.
_REGIONS = {"whole": ("whole", 2), "core": ("core", 1), "enhancing": ("enhance", 4)}


def export(plain: str, maps: str, measure: str, folder: Path) -> None:
    """For `predictive_entropy`, `maps` is the mean."""
    about, prediction, uncertainty = read_json(sidecar(plain)), MapFile(plain), MapFile(maps)
    if set(about["regions"]) != set(_REGIONS):
        raise InputError("QU-BraTS needs the regions whole, core and enhancing")
    folder.mkdir(parents=True, exist_ok=True)

    def save(voxels: np.ndarray, ending: str) -> None:
        image = make_image(voxels, prediction.grid)
        image.to_filename(folder / f"{about['subject']}{ending}.nii.gz")

    labels = np.zeros(prediction.grid.shape, np.uint8, order="F")
    for region, (name, label) in _REGIONS.items():
        index = about["regions"].index(region)
        labels[prediction.volume(index) > 0.5] = label
        values = uncertainty.volume(index).astype(float)
        values = binary_entropy(values) if measure == "predictive_entropy" else values
        save(percent(values, values.max()), f"_unc_{name}")
    save(labels, "")
