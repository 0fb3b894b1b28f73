"""What a model's folder says about the model. This runs at every start, so it has no torch."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from howsure.errors import InputError
from howsure.files import read_json
from howsure.segmentation.data.decathlon import read_description
from howsure.segmentation.models import bundle_config


@dataclass(frozen=True)
class Folder:
    """The default stands for a model without a folder, of which only the config speaks."""

    kind: str = "network"
    weights: list[Path] = field(default_factory=list)
    inputs: list[str] | None = None
    outputs: list[str] | None = None
    values: list[list[int]] | None = None
    """The label values of each output, in the coding that the model was trained on."""
    activation: str | None = None
    orientation: str | None = "LPS"
    """None if the model takes scans as they are stored."""
    settings: dict[str, Any] = field(default_factory=dict)
    """What its loader needs."""
    files: list[Path] = field(default_factory=list)
    """Besides the weights, those that decide a prediction."""
    facts: Any = None
    """All else that does."""


def recognise(path: Path) -> str | None:
    """Whether `path` is the folder of a "bundle", of an "nnunet", or of neither."""
    if bundle_config.find(path):
        return "bundle"
    return "nnunet" if _trained(path) else None


def read_folder(model: Mapping[str, Any]) -> Folder:
    """`model` is the config's `segmentation.model`."""
    if not model["folder"]:
        return Folder()
    path = Path(model["folder"]).expanduser()
    if not path.is_dir():
        raise InputError(f"{path}: no such folder (segmentation.model.folder)")
    kind = recognise(path)
    if not kind:
        raise InputError(
            f"{path}: is neither a MONAI bundle, with configs/inference.json or .yaml, nor an "
            "nnU-Net v2 results folder, with plans.json, dataset.json and fold_0"
        )
    try:
        return (_bundle if kind == "bundle" else _nnunet)(path, model)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: its files are damaged or incomplete ({error!r})") from error


def _bundle(root: Path, model: Mapping[str, Any]) -> Folder:
    config = bundle_config.BundleConfig(root, model["trust_code"])
    parts, (inputs, outputs) = config.parts(), config.channels()
    files, code = [], None
    if model["trust_code"]:
        files = [*sorted(root.glob("configs/*.*")), *sorted(root.rglob("*.py"))]
        metadata = str(config.metadata) if config.metadata.is_file() else {}
        code = {"root": str(root.resolve()), "config": str(config.path), "metadata": metadata}
    return Folder(
        "bundle",
        [config.weights()],
        inputs,
        outputs,
        activation=config.activation(),
        orientation=bundle_config.orientation(parts["transforms"]),
        settings={"folder": str(root), "parts": parts, "code": code},
        files=files,
        facts=[parts, version("monai")],
    )


def _trained(path: Path) -> list[Path]:
    """The folder itself if it holds a trained model, or else those directly inside it."""
    places = [path, *sorted(path.glob("*/"))]
    found = [p for p in places if (p / "plans.json").is_file() and (p / "dataset.json").is_file()]
    return [path] if path in found else found


def _nnunet(path: Path, model: Mapping[str, Any]) -> Folder:
    root, *others = _trained(path)
    if others:
        names = ", ".join(folder.name for folder in (root, *others))
        raise InputError(f"{path}: holds several models. Set model.folder to one of {names}")
    try:
        versions = [version(name) for name in ("nnunetv2", "dynamic_network_architectures")]
    except PackageNotFoundError:
        raise InputError(
            f"{root}: needs nnU-Net. In howsure's folder, run: pip install '.[nnunet]'"
        ) from None
    numbered = [int(p.name[5:]) for p in root.iterdir() if re.fullmatch(r"fold_\d+", p.name)]
    paths = {n: root / f"fold_{n}/checkpoint_final.pth" for n in model["folds"] or sorted(numbered)}
    weights = [path for path in paths.values() if model["folds"] or path.is_file()]
    weights = weights or list(root.glob("fold_all/checkpoint_final.pth"))
    if not weights and not model["weights"]:
        raise InputError(
            f"{root}: no fold has a checkpoint_final.pth. If training was cut short, set "
            "segmentation.model.weights to a fold's checkpoint_best.pth"
        )

    about, plans = read_json(root / "dataset.json"), read_json(root / "plans.json")
    labels = {
        name: [int(value) for value in (values if isinstance(values, list) else [values])]
        for name, values in about["labels"].items()
        if name != "ignore"
    }
    overlapping = any(len(values) > 1 for values in labels.values())
    if overlapping:
        outputs = [name for name, values in labels.items() if any(values)]
    else:
        outputs = sorted(labels, key=labels.__getitem__)
    return Folder(
        "nnunet",
        weights,
        read_description(root / "dataset.json").modalities,
        outputs,
        [labels[name] for name in outputs],
        "sigmoid" if overlapping else "softmax",
        "RAS" if plans["image_reader_writer"].endswith("WithReorient") else None,
        settings={"folder": str(root)},
        files=[root / "plans.json", root / "dataset.json"],
        facts=versions,
    )
