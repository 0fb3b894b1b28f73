"""`howsure init`: a short, commented config for what a path holds."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from howsure.amounts import some
from howsure.config_files import read_option
from howsure.errors import InputError
from howsure.radiomics.feature_names import is_image_feature
from howsure.segmentation.data import brats, sheet
from howsure.segmentation.data.checks import labels_in
from howsure.segmentation.data.decathlon import read_description
from howsure.segmentation.data.names import LIKE_A_LABEL, nifti_stem, usual_name
from howsure.segmentation.models.exported.detection import is_export_archive
from howsure.segmentation.models.folders import recognise
from howsure.tables import Table, read_table

_BRATS = ["t1", "t1ce", "t2", "flair"]
_IDS = ("id", "patient_id", "patientid", "case_patientid", "patient", "subject", "case_id", "case")
_OUTCOMES = ("outcome", "target", "label", "class")
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*(e[-+]?\d+)?", re.IGNORECASE)
_LABELS_READ = 10
_FIRST = (
    "# Only the keys that differ from the defaults. All keys are in howsure's config/README.md."
)
_BLANK = """\
# Set `data` in one half, or in both. With neither, a run makes a demo on synthetic data.
segmentation:
  # A BraTS, Decathlon or nnU-Net folder, or a sample sheet.
  data:
  # In the order of the network's inputs.
  modalities: [t1, t1ce, t2, flair]
{model}
radiomics:
  # A table with a row for each patient: feature columns, or `image` and `mask` columns.
  data:
  # id: id
  # outcome: outcome"""


def init(
    target: Path, data: Path | None, models: Sequence[Path] = (), factory: str | None = None
) -> str:
    """Write the config, and say what was recognised."""
    if missing := [path for path in (data, *models) if path and not path.exists()]:
        raise InputError(*(f"{path}: no such file or folder" for path in missing))
    model = list(_model(models, factory))
    folder = bool(models) and models[0].is_dir()
    if data is None:
        kind, lines = "no data yet", [_BLANK.format(model="\n".join(model))]
    elif data.is_dir():
        kind, modalities = _folder(data)
        lines = [*_segmentation(data, None if folder else modalities), *model]
    elif nifti_stem(data.name) or data.suffix in (".json", ".yaml", ".yml"):
        raise InputError(f"{data}: give a data set's folder, a sample sheet or a radiomics table")
    elif modalities := _sheet_modalities(table := read_table(data), bool(models or factory)):
        kind = "a sample sheet"
        lines = [*_segmentation(data, None if folder else modalities), *_labels(table), *model]
    elif models or factory:
        raise InputError(
            f"{data}: is no sample sheet, which has a `subject` column and columns of NIfTI files, "
            "so it cannot be used with a segmentation model"
        )
    else:
        kind, lines = "a radiomics table", list(_radiomics(table))
    try:
        with target.open("x", encoding="utf-8") as file:
            file.write("\n".join([_FIRST, *lines, ""]))
    except FileExistsError:
        raise InputError(f"{target}: exists, and is kept. Name another with --output") from None
    except OSError as error:
        raise InputError(f"{target}: cannot be written: {error.strerror}") from None
    return kind


def _folder(data: Path) -> tuple[str, list[str]]:
    if recognise(data):
        raise InputError(f"{data}: is a model, not data. Give it with --model")
    if (data / "dataset.json").exists():
        held = read_description(data / "dataset.json").modalities
        return "a Decathlon or nnU-Net data set", held
    if held := brats.modalities_in(data, _BRATS):
        return "a BraTS folder", held
    raise InputError(
        f"{data}: has no dataset.json, and no subject folders with files such as NAME_t1.nii.gz. "
        "For another layout, write a sample sheet, with `subject`, a column of files for each "
        "modality, and `label`. For radiomics, give the table itself"
    )


def _sheet_modalities(table: Table, has_model: bool) -> list[str]:
    """The columns of scans, if the table is a sample sheet."""
    of_radiomics = table.find("image") and table.find("mask") and not table.find("label")
    if not table.find("subject") or (of_radiomics and not has_model):
        return []
    return [
        column.lower()
        for column in table.columns
        if any(map(nifti_stem, table.text(column)[:20])) and not LIKE_A_LABEL.search(column)
    ]


def _segmentation(data: Path, modalities: list[str] | None) -> Iterator[str]:
    yield "segmentation:"
    yield f"  data: {_yaml(data)}"
    if modalities:
        yield "  # In the order of the network's inputs."
        yield f"  modalities: {_yaml(modalities)}"
    yield "  # Of each subject in each of the paper's 14 cases. Use fewer for a first look."
    yield "  samples: 50"


def _labels(table: Table) -> Iterator[str]:
    """A sheet does not say what its labels mean, so some are read for a proposal."""
    values: set[float] = set()
    cells = list(filter(None, table.text("label"))) if table.find("label") else []
    for cell in cells[:: max(1, len(cells) // _LABELS_READ)]:
        with suppress(InputError):  # which `howsure check` will list
            values.update(labels_in(sheet.resolved(cell, table.path)))
    found = sorted({round(value) for value in values})
    yield "  # brats, brats2023, decathlon, or {region: [label values]}."
    if found == [1, 2, 4]:
        yield "  labels: brats"
    elif found in ([1], [255], [1, 255]):
        yield "  labels: {lesion: [1]}"
    else:
        yield f"  labels:  # TO DO: the labels hold {some(found, 20)}" if found else "  labels:"


def _model(models: Sequence[Path], factory: str | None) -> Iterator[str]:
    yield "  model:"
    is_exported = any(map(is_export_archive, models))
    if any(path.is_dir() for path in models):
        if len(models) > 1 or factory or not recognise(models[0]):
            raise InputError(
                f"{some(models)}: --model takes files of weights, or else one MONAI bundle or "
                "nnU-Net results folder, with no --factory"
            )
        yield "    # It gives the modalities' order, the regions and the preprocessing."
        yield f"    folder: {_yaml(models[0])}"
    else:
        if factory or not is_exported:
            yield "    # file.py:function, which gives the nn.Module. Empty: the built-in U-Net."
            yield f"    factory: {_yaml(factory) if factory else ''}".rstrip()
        yield "    # A file, or a list for an ensemble. Empty: train the network."
        weights = _yaml(list(models) if len(models) > 1 else models[0]) if models else ""
        yield f"    weights: {weights}".rstrip()
    if factory or is_exported or any(path.is_dir() for path in models):
        yield "    # The dropout cases need filter dropout. A network with its own is left alone."
        yield "    insert_dropout: true"


def _radiomics(table: Table) -> Iterator[str]:
    ids, outcome = _column(table, _IDS), _column(table, _OUTCOMES)
    yield "radiomics:"
    yield f"  data: {_yaml(table.path)}"
    yield "  # The column that names the patients. One patient's rows are never split."
    yield f"  id: {_yaml(ids)}" if ids else "  id: id  # TO DO"
    if outcome:
        yield f"  outcome: {_yaml(outcome)}"
    else:
        yield "  outcome: outcome  # TO DO: the column to predict"
        yield "  # If it is in a second table:"
        yield "  # outcomes: clinical.csv"
        yield "  # outcomes_id: Patient ID"
    yield "  # The outcome that means high risk."
    held = sorted(set(filter(None, table.text(outcome)))) if outcome else []
    if held and set(held) <= {"0", "1", "0.0", "1.0"}:
        yield "  positive: 1"
    else:
        yield "  positive:  # TO DO" + f": one of {some(map(_yaml, held))}" * bool(held)
    yield "  # Names, or how many to choose on the training set."
    papers = ({"sphericity", "percentile_90"}, {"image", "mask"})
    known = any(all(map(table.find, names)) for names in papers)
    yield f"  features: {'[sphericity, percentile_90]' if known else 2}"
    if not known and sum(map(is_image_feature, table.numeric_columns())) < 2:
        yield '  # The columns to choose from. ["*"] is all, if none gives the outcome away.'
        yield "  candidates:  # TO DO"


def _column(table: Table, names: Sequence[str]) -> str:
    """The first column with one of these names that is no measurement, as the texture `Id` is."""
    named = (c for name in names for c in table.columns if usual_name(c) == name)
    return next((c for c in named if not any(map(_FRACTION.fullmatch, table.text(c)))), "")


def _yaml(value: Any) -> str:
    """Text as YAML, in quotation marks wherever it could be read as anything else."""
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    text = str(value)
    if re.fullmatch(r"[\w./][\w./-]*", text) and read_option(f"key={text}")["key"] == text:
        return text
    return json.dumps(text, ensure_ascii=False)
