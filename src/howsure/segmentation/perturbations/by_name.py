"""TorchIO's transforms, by name.

One that changes intensities is run by TorchIO, on the CPU. Of an affine or a flip, TorchIO only
draws the parameters: the move is ours, so that it is undone exactly. The rest are refused.
TorchIO is slow to import, so only a case that names a transform does that.
"""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import torch
from torch import Tensor

from howsure.errors import InputError, Problems
from howsure.images.grids import Grid
from howsure.segmentation.perturbations.geometry import affine_matrix, flip_matrix
from howsure.segmentation.scans import View

Settings = Mapping[str, Any]

_MOVES = ("Affine", "Flip", "RandomAffine", "RandomFlip")
_MOVE_ARGUMENTS = ("scales", "degrees", "translation", "isotropic", "axes", "flip_probability")
_NO_WAY_BACK = (
    "changes the geometry in a way that cannot be undone exactly, so its samples could not be "
    f"compared voxel by voxel. The moves that can be are {', '.join(_MOVES)}"
)
# TorchIO counts these among its intensity transforms.
_REFUSED = {
    **dict.fromkeys(("RandomSwap", "Swap"), _NO_WAY_BACK),
    **dict.fromkeys(("RandomLabelsToImage", "LabelsToImage"), "needs labels, not scans"),
    "HistogramStandardization": "loads a file, which could run code",
    "PCA": "mixes the modalities",
}


def listed(case: Settings) -> list[Settings]:
    named = case.get("torchio", [])
    return named if isinstance(named, list) else [named]


@dataclass(frozen=True, eq=False)
class Transform:
    """One draw of the transform that `settings` name."""

    settings: Settings
    seed: int
    whole_axes = (0, 1, 2)

    @property
    def moves(self) -> bool:
        return self.settings["name"] in _MOVES

    def __call__(self, view: View) -> Tensor:
        changed = self._applied(view.intensities.cpu(), view.grid)["scans"].data
        if changed.shape != view.intensities.shape or not changed.isfinite().all():
            raise InputError(f"{self.settings['name']} gave NaN, infinity or another shape")
        return changed.to(view.intensities)

    def matrix(self, grid: Grid) -> np.ndarray:
        """The move, read from what TorchIO does to eight voxels that lie as the grid's do."""
        probe = self._applied(torch.arange(8.0).reshape(1, 2, 2, 2), grid)
        if "Flip" in self.settings["name"]:
            corner = int(probe["scans"].data[0, 0, 0, 0])
            return flip_matrix(grid, np.array(np.unravel_index(corner, (2, 2, 2))))
        for _, drawn in probe.applied_transforms:  # none, if `p` skipped it
            scales, degrees, translation = (np.array(drawn[key]) for key in _MOVE_ARGUMENTS[:3])
            return affine_matrix(grid, scales, degrees, translation)
        return np.eye(4)

    def _applied(self, intensities: Tensor, grid: Grid) -> Any:
        import torchio

        name = self.settings["name"]
        arguments = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in self.settings.items()
            if key != "name"
        }
        _refuse_unfit(name, list(arguments))
        # The modalities are one image, so that they share a draw wherever TorchIO lets them.
        subject = torchio.Subject(scans=torchio.ScalarImage(tensor=intensities, affine=grid.affine))
        try:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(self.seed)
                return getattr(torchio.transforms, name)(**arguments)(subject)
        except MemoryError:
            raise
        except Exception as error:
            raise InputError(f"{name}: {' '.join(str(error).split())[:300]}") from error


def try_out(case: Settings) -> None:
    """Raise an InputError for each of a case's transforms that would fail, by trying it."""
    grid = Grid((16, 16, 16), np.eye(4))
    scans = torch.linspace(1, 2, 16**3).reshape(1, *grid.shape)
    view = View(scans, scans[0] > 0, (slice(0, 16),) * 3, grid)
    problems, artefact = Problems(), None
    for settings in listed(case):
        # A transform with a small `p` would seldom show its fault.
        seldom = isinstance(p := settings.get("p"), float) and 0 < p < 1
        transform = Transform({**settings, "p": 1} if seldom else settings, 0)
        with problems.collect():
            if not transform.moves:
                transform(view)
                artefact = settings["name"]
            elif artefact:
                raise InputError(f"moves come first, so list {settings['name']} before {artefact}")
            else:
                transform.matrix(grid)
    problems.raise_any()


def _refuse_unfit(name: str, arguments: list[str]) -> None:
    import torchio

    known = {
        name: kind
        for name, kind in vars(torchio.transforms).items()
        if inspect.isclass(kind)
        and issubclass(kind, torchio.Transform)
        and not inspect.isabstract(kind)
    }
    if name not in known:
        folded = {other.lower(): other for other in known}
        close = get_close_matches(name.lower(), folded, n=1)
        hint = f"; did you mean {folded[close[0]]}?" if close else ""
        raise InputError(f"TorchIO {torchio.__version__} has no transform {name}{hint}")
    kind = known[name]
    if name in _REFUSED:
        raise InputError(f"{name} {_REFUSED[name]}")
    if name not in _MOVES and issubclass(kind, torchio.SpatialTransform):
        raise InputError(f"{name} {_NO_WAY_BACK}")
    # RandomAnisotropy resamples, but back onto the grid that it started from.
    if name not in (*_MOVES, "RandomAnisotropy") and not issubclass(
        kind, torchio.IntensityTransform
    ):
        raise InputError(f"{name} does not perturb a scan. For several transforms, give a list")
    taken = [key for key in inspect.signature(kind).parameters if key != "kwargs"]
    taken = [key for key in taken if name not in _MOVES or key in _MOVE_ARGUMENTS] + ["p"]
    if wrong := [key for key in arguments if key not in taken]:
        raise InputError(f"{name} cannot be given `{'`, `'.join(wrong)}`, only {', '.join(taken)}")
