"""A model, a scan and a case give the maps."""

import os
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor, nn

from howsure.api.options import checked
from howsure.errors import InputError, Problems
from howsure.files import StrPath
from howsure.images.grids import Grid
from howsure.images.nifti import read_grid
from howsure.segmentation.data.subjects import SCHEMES
from howsure.segmentation.data.volumes import read_scans
from howsure.segmentation.families import is_ensemble_alone
from howsure.segmentation.models import description, loading, model
from howsure.segmentation.models.channels import in_order
from howsure.segmentation.models.devices import choose_device
from howsure.segmentation.perturbations.checks import case_problems
from howsure.segmentation.sampling import Sampler
from howsure.segmentation.steps.check_model import try_model
from howsure.settings import complete

_DEFAULTS = complete()["segmentation"]
CASES: dict[str, dict[str, Any]] = {case["name"]: case for case in _DEFAULTS["cases"]}
"""The paper's 14, by name."""


@dataclass(frozen=True, eq=False)
class Model:
    modalities: list[str]
    """In the order in which a scan must have them."""
    regions: list[str]
    network: model.Model = field(repr=False)
    settings: dict[str, Any] = field(repr=False)


@dataclass(frozen=True, eq=False)
class Scan:
    intensities: np.ndarray = field(repr=False)
    """Raw, (modality, x, y, z)."""
    affine: np.ndarray = field(repr=False)
    """Voxel indices to RAS millimetres, as nibabel gives it."""
    name: str = "subject"
    """With the seed and the case's name, this decides the random numbers."""


@dataclass(frozen=True, eq=False)
class Maps:
    """One case's maps, each (x, y, z, region) in float32 on the scan's own grid."""

    subject: str
    case: dict[str, Any]
    regions: list[str]
    affine: np.ndarray = field(repr=False)
    mean: np.ndarray = field(repr=False)
    variance: np.ndarray = field(repr=False)
    entropy: np.ndarray = field(repr=False)
    mutual_information: np.ndarray = field(repr=False)
    predictive_entropy: np.ndarray = field(repr=False)


def load_model(
    network: nn.Module | Sequence[nn.Module] | None = None,
    *,
    modalities: Sequence[str] | None = None,
    labels: str | Mapping[str, Sequence[int]] | None = None,
    device: str = "auto",
    **options: Any,
) -> Model:
    """A copy of a trained `network` (or an ensemble's), or the model in `weights` or a `folder`.

    The other arguments are the config's keys; `options` are those of `segmentation.model`.
    """
    networks = [network] if isinstance(network, nn.Module) else list(network or ())
    if bool(networks) == bool(options.get("weights") or options.get("folder")):
        raise InputError("load_model needs either a network, or else `weights` or a `folder`")
    names = list(modalities or _DEFAULTS["modalities"])
    given = {"modalities": names, "labels": labels, "device": device, "model": options}
    config = checked(segmentation=given)["segmentation"]
    folder = description.outline(config["model"])
    names = in_order(folder.inputs, names, stated=bool(modalities)) if folder.inputs else names
    regions = SCHEMES[labels] if isinstance(labels, str) else config["labels"]
    regions = regions or description.own_regions(folder, labelled=False) or SCHEMES["brats"]
    settings = description.settle(config["model"], names, regions, folder, trained=True)
    loaded = loading.load_model(settings, choose_device(device), deepcopy(networks))
    return Model(names, list(regions), loaded, settings)


def read_scan(paths: StrPath | Sequence[StrPath], name: str = "subject") -> Scan:
    """A NIfTI file for each modality, in the model's order."""
    first, *others = [paths] if isinstance(paths, str | os.PathLike) else paths
    grid = read_grid(first)
    for path in others:
        if mismatch := grid.mismatch(read_grid(path)):
            raise InputError(f"{path}: is not on the grid of {first}: {mismatch}")
    return Scan(read_scans([first, *others], grid), grid.affine, name)


def sample(
    model: Model, scan: Scan, case: str | Mapping[str, Any], samples: int = 50, seed: int = 0
) -> Maps:
    """The maps of a case: a name in `CASES`, or settings like {"name": "a", "dropout": 0.1}."""
    if isinstance(case, str) and case not in CASES:
        raise InputError(f"there is no case {case!r}; the paper's are {', '.join(CASES)}")
    asked = {"cases": [CASES[case] if isinstance(case, str) else dict(case)], "samples": samples}
    [chosen] = checked(seed=seed, segmentation=asked)["segmentation"]["cases"]
    problems, members = Problems(case_problems([chosen])), len(model.network.members)
    if chosen.get("ensemble") and members < 2:
        problems.append(f"case `{chosen['name']}` needs several networks, weights or folds")
    if scan.intensities.ndim != 4 or len(scan.intensities) != len(model.modalities):
        problems.append(
            f"the scan is {scan.intensities.shape}, but the model takes (modality, x, y, z) "
            f"with the modalities {', '.join(model.modalities)}"
        )
    problems.raise_any()

    own = Grid(scan.intensities.shape[1:], scan.affine)
    grid = own.turned(model.settings["orientation"] or own.orientation)
    turned = own.turn(np.moveaxis(np.nan_to_num(scan.intensities), 0, -1), grid.orientation)
    intensities = np.moveaxis(turned, -1, 0).astype(np.float32, order="C")
    sampler = Sampler(model.network, intensities, grid, model.settings["insert_dropout"])
    try_model(sampler, model.settings, dropout=bool(chosen.get("dropout")))
    count = members if is_ensemble_alone(chosen) else samples
    maps = sampler.sample(chosen, count, seed, scan.name)

    def on_own_grid(values: Tensor) -> np.ndarray:
        return grid.turn(values.movedim(0, -1).cpu().numpy(), own.orientation)

    measures = ("mean", "variance", "entropy", "mutual_information", "predictive_entropy")
    arrays = {name: on_own_grid(maps[name]) for name in measures}
    return Maps(scan.name, chosen, model.regions, scan.affine, **arrays)
