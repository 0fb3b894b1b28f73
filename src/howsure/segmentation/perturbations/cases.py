"""A case's settings, as the config gives them, drawn into one sample's perturbation."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from howsure.images.grids import Grid
from howsure.segmentation.perturbations import by_name
from howsure.segmentation.perturbations.artefacts import Artefact, BiasField, Gamma, Ghosting, Noise
from howsure.segmentation.perturbations.geometry import affine_matrix, flip_matrix, view_of
from howsure.segmentation.scans import Scan, View

Settings = Mapping[str, Any]
Rng = np.random.Generator


@dataclass(frozen=True, eq=False)
class Perturbation:
    move: np.ndarray | None = None
    """Where each voxel goes. This alone is undone on the prediction."""
    artefacts: tuple[Artefact, ...] = ()

    def __bool__(self) -> bool:
        return self.move is not None or bool(self.artefacts)

    def apply(self, scan: Scan) -> View:
        view = view_of(scan, self.move, sum((a.whole_axes for a in self.artefacts), ()))
        for artefact in self.artefacts:
            view = replace(view, intensities=artefact(view))
        return view


def generators(seed: int, subject: str, case: str, samples: int) -> Iterator[Rng]:
    """A generator for each sample, which depends on these names and the seed alone."""
    names = int.from_bytes(hashlib.sha256(f"{subject}/{case}".encode()).digest())
    return (np.random.default_rng([names, sample, seed]) for sample in range(samples))


def draw(case: Settings, grid: Grid, rng: Rng) -> Perturbation:
    """Draw a case's moves, and then its artefacts, in the order of the tables below.

    TorchIO's transforms by name come last among the moves, and last among the artefacts.
    """
    moves = [make(case[key], grid, rng) for key, make in MOVES.items() if key in case]
    artefacts = [make(case[key], rng) for key, make in ARTEFACTS.items() if key in case]
    for settings in by_name.listed(case):
        transform = by_name.Transform(settings, _seed(rng))
        if transform.moves:
            moves.append(transform.matrix(grid))
        else:
            artefacts.append(transform)
    move = reduce(np.matmul, moves[::-1], np.eye(4))
    return Perturbation(None if np.array_equal(move, np.eye(4)) else move, tuple(artefacts))


def _flip(settings: Settings, grid: Grid, rng: Rng) -> np.ndarray:
    axes = settings.get("axes", "LR")
    axes = axes if isinstance(axes, list) else [axes]
    # An axis is named by its number, or by the two ends between which it runs.
    named = [
        any(axis == index or end in str(axis) for axis in axes)
        for index, end in enumerate(grid.orientation)
    ]
    return flip_matrix(grid, (rng.random(3) < settings.get("probability", 0.5)) & named)


def _affine(settings: Settings, grid: Grid, rng: Rng) -> np.ndarray:
    return affine_matrix(
        grid,
        scales=rng.uniform(*_around(1, settings.get("scales", 0)), 3),
        degrees=rng.uniform(*_around(0, settings.get("degrees", 0)), 3),
        translation=rng.uniform(*_around(0, settings.get("translation", 0)), 3),
    )


def _ghosting(settings: Settings, rng: Rng) -> Artefact:
    fewest, most = np.broadcast_to(settings.get("num_ghosts", (2, 6)), 2)
    return Ghosting(
        num_ghosts=int(rng.integers(fewest, most, endpoint=True)),
        intensity=rng.uniform(*_up_to(settings["intensity"])),
        axis=settings.get("axis", 1),
    )


def _bias_field(settings: Settings, rng: Rng) -> Artefact:
    order = settings.get("order", 3)
    terms = len(BiasField.powers(order))
    return BiasField(rng.uniform(*_around(0, settings["coefficients"]), terms), order)


def _gamma(settings: Settings, rng: Rng) -> Artefact:
    return Gamma(float(np.exp(rng.uniform(*_around(0, settings["log_gamma"])))))


def _noise(settings: Settings, rng: Rng) -> Artefact:
    return Noise(rng.uniform(*_up_to(settings["std"])), _seed(rng))


def _seed(rng: Rng) -> int:
    return int(rng.integers(2**63))


def _around(centre: float, value: Any) -> tuple[float, float]:
    """[low, high] as it stands, and one number x as centre ± x."""
    return (centre - value, centre + value) if np.ndim(value) == 0 else (value[0], value[1])


def _up_to(value: Any) -> tuple[float, float]:
    """[low, high] as it stands, and one number x as 0 to x."""
    return (0, value) if np.ndim(value) == 0 else (value[0], value[1])


MOVES: dict[str, Callable[[Settings, Grid, Rng], np.ndarray]] = {"flip": _flip, "affine": _affine}
ARTEFACTS: dict[str, Callable[[Settings, Rng], Artefact]] = {
    "ghosting": _ghosting,
    "bias_field": _bias_field,
    "gamma": _gamma,
    "noise": _noise,
}
