"""A synthetic cohort of CT-like lesions, of the size of van Daalen's, for the demo.

High-risk lesions tend to be more lobed and to have a brighter rim. The classes overlap, so that a
model on sphericity and the 90th percentile is right about four times in five.
"""

import csv
import gzip
from pathlib import Path

import numpy as np

from howsure.files import atomic

COHORT_IDS: tuple[str, ...] = tuple(f"synthetic_{n:03}" for n in range(1, 133))
HIGH_RISK = 47

# (lobedness, brightness): clearly low risk, clearly high, between, mixed, and unlike anyone.
_NEW_TRAITS = ((-1.2, -1.0), (2.2, 2.1), (0.7, 0.6), (2.2, -1.0), (-1.5, 7.0))
NEW_IDS: tuple[str, ...] = tuple(f"synthetic_new_{n + 1}" for n in range(len(_NEW_TRAITS)))

_SEPARATION = 1.2  # between the classes' means, in standard deviations of each trait
_SHAPE = (48, 48, 32)
_SPACING = (1.0, 1.0, 1.5)


def write_cohort(folder: Path, seed: int) -> None:
    """Write each patient's image and mask, `cohort.csv`, and `patients.csv` with no outcomes."""
    rng = np.random.default_rng(seed)
    outcomes = rng.permutation(len(COHORT_IDS)) < HIGH_RISK
    traits = np.empty((len(outcomes), 2))
    for outcome in (False, True):
        # Standardised draws give every seed the same overlap.
        draws = rng.normal(size=(np.sum(outcomes == outcome), 2))
        traits[outcomes == outcome] = (draws - draws.mean(0)) / draws.std(0) + _SEPARATION * outcome
    rows = []
    for name, pair in zip(COHORT_IDS + NEW_IDS, [*traits, *_NEW_TRAITS], strict=True):
        files = [f"{name}_image.nii.gz", f"{name}_mask.nii.gz"]
        for file, voxels in zip(files, draw_lesion(rng, *pair), strict=True):
            _write_volume(folder / file, voxels)
        rows.append([name, *files])
    cohort = [[*row, str(int(outcome))] for row, outcome in zip(rows, outcomes, strict=False)]
    _write_rows(folder / "cohort.csv", [["id", "image", "mask", "outcome"], *cohort])
    _write_rows(folder / "patients.csv", [["id", "image", "mask"], *rows[len(cohort) :]])


def draw_lesion(
    rng: np.random.Generator, lobedness: float, brightness: float
) -> tuple[np.ndarray, np.ndarray]:
    """An image in Hounsfield units and its mask. Both traits are in standard deviations."""
    places = (np.indices(_SHAPE).reshape(3, -1).T - np.divide(_SHAPE, 2)) * _SPACING
    places = ((places + rng.uniform(-1, 1, 3)) / rng.uniform(0.9, 1.1, 3)).astype(np.float32)
    distance = np.linalg.norm(places, axis=1)
    # Lobes are waves across the directions from the centre.
    waves = rng.normal(size=(3, 10))
    waves *= 6 / np.linalg.norm(waves, axis=0)
    phases = places / distance[:, None] @ waves + rng.uniform(0, 2 * np.pi, 10)
    lobes = np.cos(phases, dtype=np.float32).sum(axis=1)
    lobes = np.tanh((lobes - lobes.mean()) / lobes.std())
    depth = np.clip(0.19 + 0.055 * lobedness, 0.02, 0.45)
    reach = distance / (rng.uniform(11, 14) * (1 + depth * lobes))  # 1 on the surface
    mask = reach <= 1
    tissue = np.where(mask, 30 + (45 + 14 * brightness) * reach**2, -60)
    image = tissue + rng.normal(0, 10, tissue.shape)
    return image.round().astype(np.int16).reshape(_SHAPE), mask.astype(np.uint8).reshape(_SHAPE)


def _write_volume(path: Path, voxels: np.ndarray) -> None:
    import nibabel as nib  # the workflow imports this module at every start, for the ids alone

    image = nib.Nifti1Image(voxels, np.diag([*_SPACING, 1]))
    image.header["descrip"] = "synthetic"
    with atomic(path) as partial:
        partial.write_bytes(gzip.compress(image.to_bytes(), compresslevel=1, mtime=0))


def _write_rows(path: Path, rows: list[list[str]]) -> None:
    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
