"""Recognising how a data set is laid out."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from howsure.amounts import some
from howsure.errors import InputError
from howsure.segmentation.data.brats import read_brats
from howsure.segmentation.data.decathlon import read_decathlon
from howsure.segmentation.data.names import nifti_stem, usual_name
from howsure.segmentation.data.sheet import read_sheet
from howsure.segmentation.data.subjects import Dataset

MAX_SUBJECTS = 20_000
# A name becomes a folder and a Snakemake wildcard.
_FIT_NAME = re.compile(r"[^./\\{}\x00-\x1f][^/\\{}\x00-\x1f]*")


def read_dataset(path: Path, modalities: Sequence[str]) -> Dataset:
    """The subjects in a folder or a sample sheet, with what is wrong in the listing itself."""
    if len(set(map(usual_name, modalities))) < len(modalities):
        raise InputError(f"config: `segmentation.modalities` has one twice: {some(modalities)}")
    if not path.exists():
        raise InputError(f"{path}: no such file or folder (segmentation.data)")
    if path.is_dir():
        read = read_decathlon if (path / "dataset.json").exists() else read_brats
        dataset = read(path, modalities)
    elif nifti_stem(path.name) or path.name == "dataset.json":
        raise InputError(
            f"{path}: segmentation.data must be a data set's folder, or a sample sheet"
        )
    else:
        dataset = read_sheet(path, modalities)
    names = [subject.name for subject in dataset.subjects]
    if len(names) > MAX_SUBJECTS:
        raise InputError(f"{path}: has {len(names):,} subjects; the limit is {MAX_SUBJECTS:,}")
    counts = Counter(name.casefold() for name in names)
    for name in dict.fromkeys(names):
        if counts[name.casefold()] > 1:
            dataset.problems.append(f"{path}: subject {name} is listed more than once")
        if not _FIT_NAME.fullmatch(name) or len(name.encode(errors="replace")) > 100:
            dataset.problems.append(
                f"{path}: subject {name!r} cannot be a folder's name, which has at most 100 "
                "bytes, no leading dot, no tab or line break, and none of / \\ { }"
            )
    if bare := [subject.name for subject in dataset.subjects if not subject.label]:
        dataset.notes.append(
            f"{len(bare):,} of {len(names):,} subjects have no label, so they are only tested, "
            f"and get no Dice: {some(bare)}"
        )
    return dataset
