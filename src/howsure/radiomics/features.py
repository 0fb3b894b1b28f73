"""First-order and shape features of one lesion, as IBSI defines them. Arrays in, numbers out."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from howsure.errors import InputError

VERSION = 1
"""Raised whenever a feature's value changes, so that a saved model can refuse the new one."""

SPECK = 27  # voxels: a piece of a mask that is smaller than 3 × 3 × 3
FEATURES: tuple[str, ...] = (
    "sphericity",
    "percentile_90",
    "volume",
    "voxel_volume",
    "surface_area",
    "surface_to_volume",
    "maximum_diameter",
    "major_axis",
    "minor_axis",
    "least_axis",
    "elongation",
    "flatness",
    "mean",
    "variance",
    "skewness",
    "kurtosis",
    "minimum",
    "percentile_10",
    "median",
    "maximum",
    "interquartile_range",
    "range",
    "mean_absolute_deviation",
    "robust_mean_absolute_deviation",
    "median_absolute_deviation",
    "energy",
    "root_mean_square",
)
INTENSITY_FEATURES = ("percentile_90", *FEATURES[FEATURES.index("mean") :])

MIN_VOXELS = 4  # fewer cannot span a volume
MAX_RESAMPLED_VOXELS = 2**27


@dataclass(frozen=True)
class Extraction:
    spacing: tuple[float, float, float] | None = None
    """Resample to these millimetres first: left-right, front-back, foot-head."""
    intensity_range: tuple[float, float] | None = None
    """Intensity features use only the voxels in this range, both ends included."""


@dataclass(frozen=True, eq=False)
class Lesion:
    """A box cut from a scan. It holds the lesion, and a voxel around it where the scan has one."""

    image: np.ndarray
    mask: np.ndarray
    axes: np.ndarray
    """3 × 3: each column is the step from one voxel to the next, in millimetres."""
    start: tuple[int, ...]
    """The index in the scan of the box's first voxel."""
    scan_shape: tuple[int, ...]


def lesion_features(lesion: Lesion, extraction: Extraction) -> dict[str, float]:
    """Every feature, each a finite number. InputError if the lesion cannot be measured."""
    _check_extent(lesion.mask, "the lesion")
    image, mask, axes = lesion.image, lesion.mask, lesion.axes
    if extraction.spacing is not None:
        image, mask, axes = resample(lesion, extraction.spacing)
        _check_extent(mask, "after resampling, the lesion")
    values = image[mask].astype(float)
    if broken := np.count_nonzero(~np.isfinite(values)):
        raise InputError(
            f"the image is NaN or infinite in {broken:,} of the lesion's {values.size:,} voxels"
        )
    if extraction.intensity_range is not None:
        low, high = extraction.intensity_range
        values = values[(low <= values) & (values <= high)]
        if values.size < MIN_VOXELS:
            raise InputError(
                f"{values.size} of the lesion's voxels lie in the intensity range "
                f"{low:g} to {high:g}, but at least {MIN_VOXELS} are needed"
            )
    features = shape_features(mask, axes) | intensity_features(values)
    return {name: float(features[name]) for name in FEATURES}


def _check_extent(mask: np.ndarray, subject: str) -> None:
    count = np.count_nonzero(mask)
    if count < MIN_VOXELS:
        size = {0: "empty", 1: "one voxel"}.get(int(count), f"only {count} voxels")
        raise InputError(f"{subject} is {size}, so it has no shape to measure")
    if any(mask.any(axis=plane).sum() == 1 for plane in ((0, 1), (0, 2), (1, 2))):
        raise InputError(f"{subject} lies in one slice, so it has no 3-D shape to measure")


def intensity_features(values: np.ndarray) -> dict[str, float]:
    """IBSI's intensity statistics. Variance divides by n, and a normal's kurtosis is 0."""
    low, p10, p25, median, p75, p90, high = np.percentile(values, [0, 10, 25, 50, 75, 90, 100])
    deviations = values - values.mean()
    squares = deviations**2
    variance = squares.mean()
    central = values[(p10 <= values) & (values <= p90)]
    return {
        "mean": values.mean(),
        "variance": variance,
        "skewness": (squares * deviations).mean() / variance**1.5 if high > low else 0,
        "kurtosis": (squares**2).mean() / variance**2 - 3 if high > low else 0,
        "minimum": low,
        "percentile_10": p10,
        "median": median,
        "percentile_90": p90,
        "maximum": high,
        "interquartile_range": p75 - p25,
        "range": high - low,
        "mean_absolute_deviation": np.abs(deviations).mean(),
        "robust_mean_absolute_deviation": np.abs(central - central.mean()).mean(),
        "median_absolute_deviation": np.abs(values - median).mean(),
        "energy": np.sum(values**2),
        "root_mean_square": np.sqrt(np.mean(values**2)),
    }


def shape_features(mask: np.ndarray, axes: np.ndarray) -> dict[str, float]:
    """IBSI's basic shape features, in millimetres.

    Sphericity is (36π V²)^⅓ / A, with the volume V and area A of a marching-cubes mesh. The axis
    lengths are 4√λ, for the eigenvalues λ of the covariance of the voxels' positions.
    """
    from skimage.measure import marching_cubes

    vertices, faces, _, _ = marching_cubes(np.pad(mask, 1), 0.5, method="lorensen")
    a, b, c = (vertices @ axes.T.astype(float))[faces.T]
    normals = np.cross(b - a, c - a)
    area = np.linalg.norm(normals, axis=1).sum() / 2
    volume = abs(np.sum(a * normals)) / 6
    covariance = axes @ np.cov(np.nonzero(mask)) @ axes.T
    least, minor, major = 4 * np.sqrt(np.linalg.eigvalsh(covariance).clip(0))
    return {
        "sphericity": (36 * np.pi * volume**2) ** (1 / 3) / area,
        "volume": volume,
        "voxel_volume": np.count_nonzero(mask) * abs(np.linalg.det(axes)),
        "surface_area": area,
        "surface_to_volume": area / volume,
        "maximum_diameter": _diameter(np.rint(2 * vertices).astype(np.int64), axes / 2),
        "major_axis": major,
        "minor_axis": minor,
        "least_axis": least,
        "elongation": minor / major,
        "flatness": least / major,
    }


def _diameter(points: np.ndarray, axes: np.ndarray) -> float:
    """The greatest distance between two points with whole coordinates.

    A point between two others cannot be an end of it. Dropping those along the lattice's 13
    shortest directions leaves few enough to compare every pair.
    """
    for direction in sorted(product((0, 1, -1), repeat=3), key=np.count_nonzero):
        if direction > (0, 0, 0):
            lines = np.cross(points, direction) @ (2**40, 2**20, 1)
            order = np.lexsort((points @ direction, lines))
            changes = np.diff(lines[order]) != 0
            points = points[order[np.r_[True, changes] | np.r_[changes, True]]]
    places = (points - points.mean(axis=0)) @ axes.T
    norms = np.sum(places**2, axis=1)
    blocks = (slice(i, i + 256) for i in range(0, len(places), 256))
    return max(np.max(norms[b, None] + norms - 2 * places[b] @ places.T) for b in blocks) ** 0.5


def resample(
    lesion: Lesion, spacing: tuple[float, float, float]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The image, mask and axes at another spacing, interpolated linearly.

    As in IBSI, the new grid shares its centre with the whole scan, and the mask is cut at 0.5.
    """
    steps = np.divide(spacing, np.linalg.norm(lesion.axes, axis=0))
    if np.prod(lesion.mask.shape / steps) > MAX_RESAMPLED_VOXELS:
        raise InputError(
            f"at a spacing of {' × '.join(f'{mm:g}' for mm in spacing)} mm the box around the "
            f"lesion is above the limit of {MAX_RESAMPLED_VOXELS:,} voxels. Choose a wider spacing"
        )
    image, mask = lesion.image.astype(float), lesion.mask.astype(np.float32)
    for axis in np.argsort(-steps):  # shrink first, grow last
        size, step = lesion.scan_shape[axis], steps[axis]
        # The slack and the rounding keep a header's float noise from changing the grid.
        count = max(np.ceil(size / step - 1e-3), 1)
        places = ((size - 1) / 2 + step * (np.arange(count) - (count - 1) / 2)).round(4)
        places = places.clip(0, size - 1) - lesion.start[axis]
        places = places[(places >= 0) & (places <= mask.shape[axis] - 1)]
        image, mask = _interpolate(image, places, axis), _interpolate(mask, places, axis)
    return image, mask >= 0.5, lesion.axes * steps


def _interpolate(voxels: np.ndarray, places: np.ndarray, axis: int) -> np.ndarray:
    below, above = (voxels.take(end(places).astype(int), axis) for end in (np.floor, np.ceil))
    weights = (places % 1).astype(voxels.dtype).reshape([-1 if i == axis else 1 for i in range(3)])
    return below + weights * (above - below)
