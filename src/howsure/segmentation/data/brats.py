"""BraTS folders, 2018 to 2023: a folder for each subject, perhaps under HGG/ and LGG/."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from howsure.amounts import some
from howsure.errors import Problems
from howsure.segmentation.data.names import LIKE_A_LABEL, entries, nifti_stem, usual_name
from howsure.segmentation.data.subjects import SCHEMES, Dataset, Subject
from howsure.tables import read_table

_DEPTH = 4
_LABELS = ("seg", "segm")  # BraTS 2020's subject 355 has W39_1998.09.19_Segm.nii
_GRADES = ("HGG", "LGG")
_SINCE_2023 = re.compile(r"(^|-)(t1n|t1c|t2w|t2f)\.nii", re.IGNORECASE)
_VISIT = re.compile(r"(BraTS-\w+-\d{5})-\d{3}")


@dataclass(frozen=True)
class _Image:
    path: Path
    owner: str
    """What the file's name says before the modality."""
    kind: str


@dataclass(frozen=True)
class _Folder:
    path: Path
    name: str
    images: list[_Image]

    def names_its(self, kinds: list[str]) -> bool:
        """Whether a scan is named after the folder, as in BraTS."""
        return any(image.owner == self.name for image in self.images if image.kind in kinds)

    def holding(self, *kinds: str) -> list[Path]:
        return [image.path for image in self.images if image.kind in kinds]


def read_brats(root: Path, modalities: Sequence[str]) -> Dataset:
    wanted = [usual_name(modality) for modality in modalities]
    problems, grades = Problems(), {}
    with problems.collect():
        grades = _read_grades(root)
    folders, strays = _search(root, wanted, _DEPTH)
    names = {folder.name for folder in folders}
    subjects = []
    for folder in folders:
        with problems.collect():
            _check_files(folder, wanted, names)
            above, visit = folder.path.absolute().parent.name.upper(), _VISIT.fullmatch(folder.name)
            subjects.append(
                Subject(
                    folder.name,
                    tuple(folder.holding(kind)[0] for kind in wanted),
                    next(iter(folder.holding(*_LABELS)), None),
                    grade=above if above in _GRADES else grades.get(folder.name.casefold(), ""),
                    patient=visit[1] if visit else "",
                )
            )
    patterns = set(map(_pattern, names))
    problems += [
        f"{path}: is named like a subject, but holds no scan such as {path.name}_{wanted[0]}.nii.gz"
        for path in strays
        if path.is_dir() and _pattern(path.name) in patterns
    ]
    schemes = {"brats2023" if _SINCE_2023.search(s.scans[0].name) else "brats" for s in subjects}
    if len(schemes) > 1:
        problems.append(f"{root}: mixes BraTS 2023 subjects with earlier ones, whose labels differ")
    if not folders:
        problems.append(
            f"{root}: holds no subject folder with files such as NAME_{modalities[0]}.nii.gz, "
            "and no dataset.json. For another layout, write a sample sheet"
        )
    notes = [f"left out, as they are no subjects: {some(strays)}"] if strays else []
    return Dataset(subjects, SCHEMES[min(schemes, default="brats")], problems, notes)


def modalities_in(root: Path, usual: list[str]) -> list[str]:
    """Those of the `usual` modalities that any subject has."""
    folders = _search(root, usual, _DEPTH)[0]
    return [kind for kind in usual if any(folder.holding(kind) for folder in folders)]


def _search(path: Path, wanted: list[str], depth: int) -> tuple[list[_Folder], list[Path]]:
    """The subjects' folders at or below `path`, and the folders and images that are left over."""
    held = entries(path)
    images = [_image(file, stem, wanted) for file in held if (stem := nifti_stem(file.name))]
    here = _Folder(path, path.resolve().name if path.name in ("", "..") else path.name, images)
    if here.names_its(wanted) and depth < _DEPTH:
        return [here], []
    below, strays = [], [image.path for image in images]
    for inner in held:
        if inner.is_dir() and not nifti_stem(inner.name) and not _is_results(inner):
            folders, others = _search(inner, wanted, depth - 1) if depth else ([], [])
            below += folders
            strays += others if folders else [inner]
    if here.holding(*wanted) and not below:
        return [here], []
    # A subject may keep a version of its scans in a folder of its own; HGG/ may hold a template.
    whole = depth < _DEPTH and all(map(here.holding, wanted))
    if whole and len(below) == 1 and not below[0].names_its(wanted):
        return [here], [below[0].path]
    return below, strays


def _image(path: Path, stem: str, wanted: list[str]) -> _Image:
    """The kind is the longest ending that is a wanted modality, or else the last word."""
    starts = [0, *(gap.end() for gap in re.finditer(r"[_-]", stem))]
    start = next((i for i in starts if usual_name(stem[i:]) in wanted), starts[-1])
    return _Image(path, stem[: max(0, start - 1)], usual_name(stem[start:]))


def _pattern(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _is_results(folder: Path) -> bool:
    return folder.name == "results" and folder.resolve() == Path("results").resolve()


def _check_files(folder: _Folder, wanted: list[str], subjects: set[str]) -> None:
    problems, labels = Problems(), folder.holding(*_LABELS)
    found = {kind: folder.holding(kind) for kind in wanted} | ({"label": labels} if labels else {})
    for kind, paths in found.items():
        if not paths:
            problems.append(
                f"{folder.path}: has no {kind} scan, such as {folder.name}_{kind}.nii.gz"
            )
        elif len(paths) > 1:
            problems.append(
                f"{folder.path}: has {len(paths)} {kind} files, and needs one: "
                f"{some(path.name for path in paths)}. A sample sheet can name the right one"
            )
    owners = {image.owner for image in folder.images if image.kind in (*wanted, *_LABELS)}
    problems += [
        f"{folder.path}: holds files of subject {other}. If it is a copy, move it away"
        for other in sorted(owners & subjects - {folder.name})
    ]
    others = [] if labels else [path.name for path in entries(folder.path)]
    if likely := [name for name in others if LIKE_A_LABEL.search(name.replace(folder.name, ""))]:
        problems.append(
            f"{folder.path}: has no {folder.name}_seg.nii.gz. If {likely[0]} is its label, "
            "save it under that name; if not, move it away"
        )
    problems.raise_any()


def _read_grades(root: Path) -> dict[str, str]:
    """Each subject's grade under each year's name, from BraTS's name_mapping.csv."""
    grades: dict[str, str] = {}
    for path in sorted([*root.glob("name_mapping.csv"), *root.glob("*/name_mapping.csv")]):
        table = read_table(path, ["Grade"])
        column = [grade.upper() for grade in table.text("Grade")]
        for names in table.columns:
            grades.update(zip(map(str.casefold, table.text(names)), column, strict=True))
    return grades
