"""A patient's image and mask, and the record of how features were measured from them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from howsure.errors import InputError
from howsure.files import write_json
from howsure.fingerprints import digest
from howsure.radiomics.features import VERSION, Extraction

Measurement = dict[str, float] | str
"""A lesion's features, or the reason that it has none."""

_RECORD = re.compile(r"howsure features v(\d+) spacing=(\S+) intensity_range=(\S+)")


class Scan(NamedTuple):
    image: str
    mask: str
    contour: str | None

    @property
    def key(self) -> str:
        """A name for the scan's job and files, which holds none of the user's text."""
        return digest(self)

    def measure(self, extraction: Extraction) -> Measurement:
        from howsure.radiomics.lesions import features_of

        try:
            return features_of(Path(self.image), Path(self.mask), extraction, self.contour)
        except InputError as error:
            return self.describe_error(error)

    def describe_error(self, error: InputError) -> str:
        """The cause without the scan's directories, which are often named for the patient."""
        text = "; ".join(error.problems)
        paths = sorted(map(Path, {self.image, self.mask}), key=lambda path: -len(str(path)))
        for path in paths:
            role = "image" if path == Path(self.image) else "mask"
            label = f"the {role} directory" if path.is_dir() else path.name
            text = text.replace(f"{path}/", "").replace(f"{path}:", f"{label}:")
        return text


def record(spacing: Sequence[float] | None, intensity_range: Sequence[float] | None) -> str:
    """One line that says how features are measured. It travels with tables and saved models."""
    steps, limits = (
        "/".join(str(float(n)) for n in numbers) if numbers else "none"
        for numbers in (spacing, intensity_range)
    )
    return f"howsure features v{VERSION} spacing={steps} intensity_range={limits}"


def is_record(text: str) -> bool:
    return bool(_RECORD.fullmatch(text))


def extraction_of(records: Sequence[str]) -> Extraction:
    """The way to measure new scans, so that their features match those of `records`."""
    found = _RECORD.fullmatch(records[0]) if len(records) == 1 else None
    if not found:
        raise InputError(
            "the model's features were made another way, not by howsure from images, so features "
            "measured here may not match them. Give a table of features made as the model's were"
        )
    if int(found[1]) != VERSION:
        raise InputError(
            f"the model's features were made another way: by version {found[1]} of howsure's "
            f"definitions, where this release has version {VERSION}. Give a table of features "
            "from that release, or train the model again"
        )
    spacing, limits = (
        None if part == "none" else tuple(map(float, part.split("/")))
        for part in found.groups()[1:]
    )
    return Extraction(spacing, limits)  # type: ignore[arg-type]


def measure_job(job: dict[str, Any], threads: int) -> None:
    """The workflow's job for one patient."""
    write_json(job["output"], Scan(*job["scan"]).measure(extraction_of([job["record"]])))
