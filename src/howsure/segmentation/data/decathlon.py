"""Folders with a dataset.json: the Medical Segmentation Decathlon's, and nnU-Net's."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from howsure.amounts import some
from howsure.errors import InputError, Problems
from howsure.files import read_json
from howsure.segmentation.data.names import entries, nifti_stem, usual_name
from howsure.segmentation.data.subjects import SCHEMES, Dataset, Regions, Subject

_CHANNEL = re.compile(r"(.+)_(\d{4})")
# Tissues of a glioma, which are studied as BraTS's three nested regions.
_OEDEMA, _NECROSIS = {"edema", "oedema"}, {"non_enhancing_tumor", "non_enhancing", "necrosis"}


class Description(NamedTuple):
    modalities: list[str]
    regions: Regions
    listed: list[str]
    """The training subjects, where the file names them."""


def read_decathlon(root: Path, modalities: Sequence[str]) -> Dataset:
    """Subjects in imagesTs are test subjects, and may have labels in labelsTs."""
    held, regions, listed = read_description(root / "dataset.json")
    if missing := [name for name in modalities if usual_name(name) not in held]:
        raise InputError(
            f"{root / 'dataset.json'}: has no modality {', '.join(missing)}. "
            f"Set segmentation.modalities from [{', '.join(held)}]"
        )
    channels = tuple(held.index(usual_name(name)) for name in modalities)
    subjects, problems = [], Problems()
    for part in ("Tr", "Ts"):
        folder = root / f"images{part}"
        images, labels = _files(folder, problems), _files(root / f"labels{part}", problems)
        # nnU-Net keeps modality 2 of NAME in NAME_0002.nii.gz; the Decathlon keeps all in one file.
        owners = {s: m[1] for s in images if (m := _CHANNEL.fullmatch(s)) and int(m[2]) < len(held)}
        apart = 2 * len(owners) > len(images) and not labels.keys() & images.keys()
        problems += [
            f"{path}: is not named NAME_XXXX, with XXXX from 0000 to {len(held) - 1:04d}"
            for stem, path in images.items()
            if apart and stem not in owners
        ]
        names = dict.fromkeys(owners.values() if apart else images)
        for name in names:
            stems = [f"{name}_{channel:04d}" for channel in channels] if apart else [name]
            if name not in labels and labels and part == "Tr":
                problems.append(
                    f"{folder}: {name} has no label in labelsTr. Add it, or move it to imagesTs"
                )
            subjects.append(
                Subject(
                    name,
                    tuple(images.get(stem, folder / f"{stem}.nii.gz") for stem in stems),
                    labels.get(name),
                    split="test" if part == "Ts" else "",
                    volumes=1 if apart else len(held),
                    channels=(0,) if apart else channels,
                )
            )
        problems += [f"{labels[n]}: has no scan in {folder}" for n in labels if n not in names]
    if not subjects:
        raise InputError(f"{root}: has no .nii or .nii.gz files in imagesTr or imagesTs")
    absent = sorted(set(listed) - {subject.name for subject in subjects})
    notes = [f"in dataset.json, but not in imagesTr: {some(absent)}"] if absent else []
    return Dataset(subjects, regions, problems, notes)


def _files(folder: Path, problems: Problems) -> dict[str, Path]:
    """A folder's images, by their names without the ending."""
    found: dict[str, Path] = {}
    for path in entries(folder) if folder.exists() else ():
        if (stem := nifti_stem(path.name)) and found.setdefault(stem, path) != path:
            problems.append(f"{folder}: has both {found[stem].name} and {path.name}. Keep one")
        elif path.suffix.lower() in (".nrrd", ".mha", ".png", ".tif", ".tiff"):
            problems.append(f"{folder}: holds {path.suffix} files, but only NIfTI is read")
    return found


def read_description(path: Path) -> Description:
    try:
        about = read_json(path)
        named = about.get("channel_names") or about["modality"]
        held = [usual_name(named[key]) for key in sorted(named, key=int)]
        # nnU-Net's channel names choose a normalisation, so several may be "CT" or "zscore".
        held = [
            name if name and held.count(name) == 1 else f"{name or 'channel'}_{index}"
            for index, name in enumerate(held)
        ]
        images = [row["image"] for row in about.get("training", []) if isinstance(row, dict)]
        listed = [nifti_stem(Path(image).name) or image for image in images]
        return Description(held, named_regions(about["labels"]), listed)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
        raise InputError(
            f"{path}: must be JSON with `labels`, and `channel_names` or `modality` ({error!r})"
        ) from error


def named_regions(labels: dict[str, Any]) -> Regions:
    pairs = list(labels.items())
    if all(key.isdigit() for key in labels):  # the Decathlon maps values to names
        pairs = [(name, value) for value, name in pairs]
    regions: Regions = {}
    for name, held in pairs:
        values = [int(value) for value in (held if isinstance(held, list) else [held])]
        if values != [0] and name != "ignore":
            usual = usual_name(name)
            regions[usual if usual and usual not in regions else f"label_{values[0]}"] = values
    if not regions:
        raise ValueError("it names no label but the background")
    tumour = SCHEMES["brats"]
    if set(regions) == set(tumour):
        return {name: regions[name] for name in tumour}
    oedema, necrosis = _OEDEMA & set(regions), _NECROSIS & set(regions)
    if len(regions) == 3 and oedema and necrosis and "enhancing" in regions:
        core = sorted(regions[necrosis.pop()] + regions["enhancing"])
        whole = sorted(core + regions[oedema.pop()])
        return {"whole": whole, "core": core, "enhancing": regions["enhancing"]}
    return regions
