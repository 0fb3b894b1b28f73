"""A subject's files, and the ways in which label values code regions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Regions = dict[str, list[int]]
"""The label values that make up each region, in the order of the maps' fourth axis."""

SCHEMES: dict[str, Regions] = {
    "brats": {"whole": [1, 2, 4], "core": [1, 4], "enhancing": [4]},
    "brats2023": {"whole": [1, 2, 3], "core": [1, 3], "enhancing": [3]},
    "decathlon": {"whole": [1, 2, 3], "core": [2, 3], "enhancing": [3]},
}


@dataclass(frozen=True)
class Subject:
    name: str
    scans: tuple[Path, ...]
    """A file for each modality, in the order of the network's inputs, or one 4-D file."""
    label: Path | None = None
    grade: str = ""
    split: str = ""
    patient: str = ""
    """Shared by subjects that are one person's visits."""
    volumes: int = 1
    """How many a scan's file holds."""
    channels: tuple[int, ...] = (0,)
    """Which of a file's volumes are read, in order."""

    @property
    def patient_key(self) -> str:
        """The same for all of a person's visits. P1 and p1 are one patient."""
        return (self.patient or self.name).casefold()

    @property
    def files(self) -> tuple[Path, ...]:
        return (*self.scans, self.label) if self.label else self.scans


@dataclass(frozen=True)
class Dataset:
    subjects: list[Subject]
    regions: Regions | None = None
    """What the layout says that the labels mean, if it says."""
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was left out or is unusual, but is no fault."""


def label_values(regions: Mapping[str, Sequence[int]]) -> list[int]:
    return sorted({value for values in regions.values() for value in values})
