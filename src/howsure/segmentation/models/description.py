"""The config's model as plain data, with a digest. This runs at every start, so it has no torch."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from howsure.errors import InputError, Problems
from howsure.fingerprints import code_digest, digest, file_digests
from howsure.images.nifti import read_grid
from howsure.segmentation.data.names import usual_name
from howsure.segmentation.data.subjects import SCHEMES, Regions, Subject, label_values
from howsure.segmentation.models import channels
from howsure.segmentation.models.exported.detection import is_export_archive
from howsure.segmentation.models.folders import Folder, read_folder

_CT = re.compile(r"(.*_)?(cb|nc|ce|ld)?cta?\d*(_.*)?")
# The keys that one kind of model reads and the others do not.
_KEYS = {
    "network": {"factory", "arguments", "preprocess", "spacing", "window", "weights_key"},
    "exported": {"preprocess", "spacing", "window"},
    "bundle": {"weights_key"},
    "nnunet": {"folds"},
}
_DECISIVE = (
    "weights_key output_index precision spacing window activation channels sums ct orientation"
)
_KINDS = {
    "network": "a plain network",
    "exported": "a torch.export archive",
    "bundle": "a MONAI bundle",
    "nnunet": "an nnU-Net",
}


@dataclass(frozen=True)
class Description:
    settings: dict[str, Any]
    """All that `load_model` needs, as JSON can hold it. No `weights` means an untrained network."""
    network_digest: str
    """Of the network's code and shape: what training depends on."""
    digest: str
    """Of all that decides a prediction, by content and not by path."""
    checksums: list[str]
    """The SHA-256 of each file of weights."""


def outline(model: Mapping[str, Any]) -> Folder:
    """What the model's folder says, if it has one, with the config's keys over it."""
    folder = read_folder(model)
    weights = [model["weights"]] if isinstance(model["weights"], str) else model["weights"] or []
    stated = ("inputs", "outputs", "activation", "orientation")
    paths = [Path(path).expanduser() for path in weights]
    archives = list(filter(is_export_archive, paths))
    if archives and (archives != paths or model["folder"]):
        raise InputError(
            f"{archives[0]}: is a torch.export archive, which holds a whole network. It cannot be "
            "combined with segmentation.model.folder, or with weights of another format"
        )
    return replace(
        folder,
        kind="exported" if archives else folder.kind,
        weights=paths or folder.weights,
        **{key: model[key] for key in stated if model[key]},
    )


def own_regions(folder: Folder, labelled: bool) -> Regions | None:
    """The regions that the model names, unless the subjects' labels may be coded otherwise."""
    if not folder.outputs:
        return None
    first = folder.activation != "softmax" and not channels.is_background(folder.outputs[0])
    numbered = [[o if isinstance(o, int) else i + first] for i, o in enumerate(folder.outputs)]
    values = folder.values if len(folder.values or []) == len(numbered) else None
    regions = channels.own_regions(folder.outputs, values or numbered)
    known = values or not first or len(regions) == 1
    several_codings = set(regions) & set(SCHEMES["brats"])
    return None if labelled and (several_codings or not known) else regions


def describe(
    model: Mapping[str, Any],
    modalities: Sequence[str],
    regions: Regions,
    subjects: Sequence[Subject] = (),
    folder: Folder | None = None,
) -> Description:
    """`modalities` are in the network's order. `subjects` may have to decide the orientation.

    `folder` is the model's `outline`, where the caller has it already.
    """
    folder = folder or outline(model)
    problems, code = Problems(), {}
    with problems.collect():
        settings = settle(model, modalities, regions, folder, trained=bool(folder.weights))
    for key in ("factory", "preprocess"):
        with problems.collect():
            named = isinstance(model[key], str) and ":" in model[key]
            code[key] = function_digest(model[key], key) if named else model[key]
    with problems.collect():
        orientation = folder.orientation or _stored_orientation(subjects)
    problems.raise_any()

    found = file_digests([*folder.weights, *folder.files])
    checksums = [found[path] for path in folder.weights]
    if len(set(checksums)) < len(checksums):
        raise InputError("config: two of the model's weights are the same, so make no ensemble")
    settings["orientation"] = orientation
    shape = len(modalities), settings["channels"], model["pad_to"], orientation
    network = digest(code["factory"], model["arguments"], shape)
    plain = {key: settings[key] for key in _DECISIVE.split()}
    own = folder.facts, [found[path] for path in folder.files], model["mirroring"]
    return Description(settings, network, digest(network, checksums, plain, code, own), checksums)


def settle(
    model: Mapping[str, Any],
    modalities: Sequence[str],
    regions: Regions,
    folder: Folder,
    *,
    trained: bool,
) -> dict[str, Any]:
    """A description's settings. Their orientation is None if the model takes scans as stored."""
    found: dict[str, Any] = {}
    problems = Problems(_key_problems(model, folder, modalities, trained))
    problems += [
        f"{p}: no such file (segmentation.model.weights)" for p in folder.weights if not p.is_file()
    ]
    with problems.collect():
        found |= _head(folder, regions)
    with problems.collect():
        found["ct"] = _ct(model, folder, modalities, trained)
    problems.raise_any()
    return {
        **model,
        **found,
        **folder.settings,
        "kind": folder.kind,
        "orientation": folder.orientation,
        "weights": [str(path) for path in folder.weights],
        "modalities": list(modalities),
        "regions": list(regions),
        "output_index": model["output_index"] if trained else 0,  # training uses the first
        "ct_stated": model["ct"] is not None,
    }


def _key_problems(
    model: Mapping[str, Any], folder: Folder, modalities: Sequence[str], trained: bool
) -> list[str]:
    foreign = set().union(*_KEYS.values()) - _KEYS[folder.kind]
    problems = [
        f"config: `segmentation.model.{key}` does not apply to {_KINDS[folder.kind]}"
        for key in sorted(foreign)
        if model[key]
    ]
    if model["arguments"] and not (model["factory"] or model["folder"]):
        problems.append("config: `segmentation.model.arguments` needs a `factory` to take them")
    if folder.kind == "bundle" and not folder.inputs and len(modalities) > 1:
        problems.append(
            "config: the bundle's metadata does not name its input channels (channel_def). "
            "List the modalities in the network's order as segmentation.model.inputs"
        )
    if model["folds"] and model["weights"]:
        problems.append("config: set `segmentation.model.folds` or `weights`, not both")
    if isinstance(model["preprocess"], Mapping):
        low, high = model["preprocess"]["clip"]
        problems += ["config: `preprocess.clip` must be [low, high]"] * (low >= high)
    if not trained:
        usual = {"activation": "sigmoid", "preprocess": "zscore"}
        problems += [
            f"config: `segmentation.model.{key}` needs `weights`, as howsure trains only a "
            "sigmoid for each region, on z-scored scans as they are"
            for key in (
                "activation",
                "outputs",
                "output_index",
                "preprocess",
                "spacing",
                "weights_key",
            )
            if model[key] not in (None, usual.get(key))
        ]
    return problems


def _head(folder: Folder, regions: Regions) -> dict[str, Any]:
    if folder.kind == "bundle" and not folder.activation:
        raise InputError(
            "config: the bundle's postprocessing does not say how logits become probabilities. "
            "Set segmentation.model.activation"
        )
    activation = folder.activation or "sigmoid"
    outputs: Sequence[channels.Output] | None = folder.outputs
    if not outputs and folder.kind == "bundle":
        raise InputError(
            "config: the bundle's metadata does not name its output channels (channel_def). "
            "Set segmentation.model.outputs"
        )
    if not outputs and activation != "softmax":
        each = [[channel] for channel in range(len(regions))]
        return {"activation": activation, "channels": len(regions), "sums": each}
    outputs = outputs or sorted({0, *label_values(regions)})
    background = channels.is_background(outputs[0])
    exclusive = activation == "softmax" or (activation == "none" and background)
    sums = channels.sums(outputs, regions, exclusive)
    return {"activation": activation, "channels": len(outputs), "sums": sums}


def find_ct_channels(
    model: Mapping[str, Any], folder: Folder, modalities: Sequence[str]
) -> list[int]:
    """The input channels that are in Hounsfield units."""
    names = [usual_name(name) for name in modalities]
    if model["ct"] is None:
        both = zip(names, folder.inputs or names, strict=False)
        return [i for i, pair in enumerate(both) if any(_CT.fullmatch(usual_name(n)) for n in pair)]
    if unknown := [name for name in model["ct"] if usual_name(name) not in names]:
        raise InputError(f"config: `segmentation.model.ct` has {unknown[0]}, which is no modality")
    return [names.index(usual_name(name)) for name in model["ct"]]


def _ct(
    model: Mapping[str, Any], folder: Folder, modalities: Sequence[str], trained: bool
) -> list[int]:
    ct = find_ct_channels(model, folder, modalities)
    if ct and not trained:
        raise InputError("config: howsure's training is for MRI. For CT, give a trained model")
    if ct and "preprocess" in _KEYS[folder.kind] and not model["preprocess"]:
        raise InputError(
            f"config: {modalities[ct[0]]} is CT, for which there is no usual scaling. Set "
            "segmentation.model.preprocess as in training, such as {clip: [-175, 250]}, zscore "
            "or none"
        )
    return ct


def _stored_orientation(subjects: Sequence[Subject]) -> str:
    """For a model that takes scans as they are stored, and does not record how its own were."""
    found = {}
    for subject in subjects:
        with Problems().collect():  # the check of the subjects reports faulty files
            found[read_grid(subject.scans[0], subject.volumes).orientation] = subject.name
    if len(found) > 1:
        examples = ", ".join(f"{name} is {codes}" for codes, name in found.items())
        raise InputError(
            f"the scans are stored in several orientations ({examples}), and the model does not "
            "say which it was trained on. Set segmentation.model.orientation"
        )
    return next(iter(found), "LPS")


def function_digest(reference: str, key: str) -> str:
    """Digest file.py:function or module:function, and the code that it imports from beside it."""
    module, _, function = reference.rpartition(":")
    if module.endswith(".py"):
        path = Path(module).expanduser()
        module, root = path.stem, path.parent
    else:
        top = module.partition(".")[0]
        found = PathFinder.find_spec(top, [str(Path.cwd()), *sys.path]) or find_spec(top)
        if found is None:
            raise InputError(f"segmentation.model.{key}: there is no module {top} to import")
        root = Path(next(iter(found.submodule_search_locations or [str(found.origin)]))).parent
    try:
        if root.name in ("site-packages", "dist-packages"):  # a library: its imports are endless
            return digest(code_digest(module, root=root, within=module), function)
        return digest(code_digest(module, root=root), function)
    except ModuleNotFoundError:
        raise InputError(f"segmentation.model.{key}: no such file or module: {reference}") from None
    except SyntaxError as error:
        raise InputError(f"segmentation.model.{key}: {reference}: {error}") from None
