"""Sample sheets: a row for each subject, and a column for each modality."""

import os
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from unicodedata import normalize

from howsure.amounts import some
from howsure.segmentation.data.names import LIKE_A_LABEL, usual_name
from howsure.segmentation.data.subjects import Dataset, Subject
from howsure.tables import read_table
from howsure.tables.cells import SPLITS

OPTIONAL = ("label", "grade", "split", "patient")


def read_sheet(path: Path, modalities: Sequence[str]) -> Dataset:
    """Paths in the sheet start at the sheet's folder."""
    table = read_table(path, ["subject", *modalities])
    columns = ["subject", *modalities, *filter(table.find, OPTIONAL)]
    used = set(map(table.find, columns))
    unused = [column for column in table.columns if column not in used]
    problems = [
        f"{path}: has a column `{column}`, but only `{meant}` is read. Rename it, or remove it"
        for column in unused
        for meant in _meant(column, table.text(column))
        if meant not in columns
    ]
    subjects = []
    for number, *cells in zip(table.rows, *map(table.text, columns), strict=True):
        row = dict(zip(columns, cells, strict=True))
        if empty := [column for column in ("subject", *modalities) if not row[column]]:
            problems.append(f"{path}, row {number}: `{'`, `'.join(empty)}` is empty")
            continue
        split = SPLITS.get(row.get("split", "").lower(), "")
        if "split" in row and not split:
            problems.append(
                f"{path}, row {number}: `split` is {row['split']!r}, not train, validation or test"
            )
        subjects.append(
            Subject(
                _plain(row["subject"]),
                tuple(resolved(row[modality], path) for modality in modalities),
                resolved(row["label"], path) if row.get("label") else None,
                grade=normalize("NFKC", _plain(row.get("grade", ""))).upper().rstrip("."),
                split=split,
                patient=_plain(row.get("patient", "")),
            )
        )
    notes = [f"columns of {path} that are not used: {some(unused)}"] if unused else []
    return Dataset(subjects, None, problems, notes)


def _meant(column: str, cells: list[str]) -> Iterator[str]:
    """The optional columns that this one may be meant as. Ignoring it would lose labels, or put
    a subject on the wrong side of the split."""
    name = usual_name(column)
    yield from get_close_matches(name, OPTIONAL, n=1, cutoff=0.8)
    if LIKE_A_LABEL.search(name) and any(".nii" in cell.lower() for cell in cells):
        yield "label"
    if any(cells) and all(cell.lower() in SPLITS for cell in cells if cell):
        yield "split"


def _plain(cell: str) -> str:
    """One spelling for texts that look the same."""
    return normalize("NFC", cell).replace("\N{NO-BREAK SPACE}", " ")


def resolved(cell: str, sheet: Path) -> Path:
    # Unlike Path's, this expanduser leaves a name such as ~scan.nii alone.
    return sheet.parent / os.path.expanduser(cell.replace("\\", "/"))  # noqa: PTH111
