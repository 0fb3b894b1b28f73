"""Synthetic heads with tumours, for the demo and the tests. They are not anatomy."""

import gzip
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.affines import from_matvec

from howsure.files import atomic
from howsure.segmentation.data.subjects import Subject

SHAPE = (56, 64, 44)
AFFINE = from_matvec(np.diag([-3.0, -3.0, 3.0]), [84, 96, -66])
# The brightness of grey matter, white matter, fluid, oedema, necrosis and enhancing tumour.
CONTRASTS = {
    "t1": (0.75, 1.0, 0.3, 0.75, 0.5, 0.7),
    "t1ce": (0.75, 1.0, 0.3, 0.8, 0.5, 1.5),
    "t2": (1.0, 0.75, 1.9, 1.35, 1.7, 1.25),
    "flair": (1.0, 0.85, 0.35, 1.4, 1.05, 1.3),
}
_LABELS = np.array([0, 0, 0, 2, 1, 4], np.uint8)


def listing(folder: Path, count: int = 16) -> list[Subject]:
    """The subjects that `write_phantoms` writes, as in a BraTS folder. One in four is low-grade."""
    names = [f"synthetic_{number:02d}" for number in range(1, count + 1)]
    return [
        Subject(
            name,
            tuple(folder / name / f"{name}_{modality}.nii.gz" for modality in CONTRASTS),
            folder / name / f"{name}_seg.nii.gz",
            grade="LGG" if index % 4 == 3 else "HGG",
        )
        for index, name in enumerate(names)
    ]


def write_phantoms(subjects: list[Subject], seed: int) -> None:
    for index, subject in enumerate(subjects):
        scans, labels = phantom(np.random.default_rng([seed, index]), subject.grade == "HGG")
        for path, voxels in zip(subject.files, [*scans, labels], strict=True):
            image = nib.Nifti1Image(voxels, AFFINE)
            image.header["descrip"] = "synthetic"
            with atomic(path) as partial:
                partial.write_bytes(gzip.compress(image.to_bytes(), 1, mtime=0))


def phantom(rng: np.random.Generator, enhancing: bool) -> tuple[np.ndarray, np.ndarray]:
    """Four scans (modality, x, y, z), and labels in BraTS's coding."""
    from scipy.ndimage import gaussian_filter  # slow to import, and `listing` runs at every start

    def texture(width: float) -> np.ndarray:
        noise = gaussian_filter(rng.normal(size=SHAPE), width)
        return noise / noise.std()

    def radius(centre: np.ndarray, axes: np.ndarray) -> np.ndarray:
        return np.linalg.norm((np.moveaxis(np.indices(SHAPE), 0, -1) - centre) / axes, axis=-1)

    size = np.array(SHAPE)
    head = radius(size / 2, size * rng.uniform(0.38, 0.44, 3)) + 0.015 * texture(4)
    centre = size / 2 + size * rng.uniform(0.08, 0.17, 3) * rng.choice([-1, 1], 3)
    tumour = radius(centre, rng.uniform(7, 12) * rng.uniform(0.85, 1.15, 3)) + 0.09 * texture(2.5)
    core = tumour + 0.06 * texture(2)

    tissue = (head + 0.12 * texture(1.5) < 0.75).astype(int)
    tissue[radius(size / 2, size * [0.06, 0.16, 0.07]) < 1] = 2
    tissue[tumour < 1] = 3
    tissue[core < 0.68] = 5 if enhancing else 4
    tissue[core < 0.36] = 4
    inside = head < 1
    scans = []
    for contrast in CONTRASTS.values():
        scan = gaussian_filter((np.array(contrast) * rng.uniform(0.9, 1.1, 6))[tissue], 0.7)
        scan = scan * np.exp(0.05 * texture(12)) + 0.05 * texture(0.5)
        scans.append((500 * scan).clip(min=1) * inside)
    return np.array(scans, np.int16), _LABELS[tissue] * inside
