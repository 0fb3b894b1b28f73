"""The many spellings of modalities, regions and files, so that they can be matched by name."""

import re
from pathlib import Path

from howsure.errors import InputError

LIKE_A_LABEL = re.compile(r"seg|mask|label|truth|annot|(?<![a-z])gt(?![a-z])", re.IGNORECASE)
_NIFTI = re.compile(r"(.+)\.nii(?:\.gz)?", re.IGNORECASE)
_SPELLINGS = {
    "t1": "t1n t1w",
    "t1ce": "t1c t1gd t1wce t1wgd",
    "t2": "t2w",
    "flair": "t2f t2flair",
    "whole": "wt wholetumor wholetumour",
    "core": "tc tumorcore tumourcore",
    "enhancing": "et enhance enhancingtumor enhancingtumour",
}
_USUAL = {other: name for name, others in _SPELLINGS.items() for other in others.split()}


def usual_name(name: str) -> str:
    """The spelling that howsure uses: t1ce for T1Gd, core for Tumor core, ct for CT."""
    bare = re.sub(r"[\W_]", "", name.lower())
    if bare in _USUAL or bare in _SPELLINGS:
        return _USUAL.get(bare, bare)
    return re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")


def nifti_stem(name: str) -> str | None:
    """A NIfTI file's name without its ending. None for any other name."""
    match = _NIFTI.fullmatch(name)
    return match[1] if match else None


def entries(folder: Path) -> list[Path]:
    """What a folder holds, less hidden files such as the ._ twins that macOS puts in archives."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}") from None
