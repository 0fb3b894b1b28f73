"""The study that a config asks for: checked, split, and described job by job.

This runs whenever Snakemake starts, so it imports no torch. Each heavy job is a dictionary with a
`key`: a digest of all that decides its numbers, and of nothing else. It reruns when that changes.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

from howsure.errors import InputError, Problems
from howsure.fingerprints import code_digest, digest, file_digests
from howsure.segmentation.data import phantoms
from howsure.segmentation.data.checks import check_subjects
from howsure.segmentation.data.layouts import read_dataset
from howsure.segmentation.data.splits import check_split, split
from howsure.segmentation.data.subjects import SCHEMES, Dataset, Regions, Subject
from howsure.segmentation.families import family, is_ensemble_alone
from howsure.segmentation.models.channels import in_order
from howsure.segmentation.models.description import (
    Description,
    describe,
    find_ct_channels,
    outline,
    own_regions,
)
from howsure.segmentation.models.folders import Folder
from howsure.segmentation.perturbations.checks import case_problems
from howsure.settings import Config, complete, is_demo

PHANTOMS = Path("results/synthetic/segmentation")
Job = dict[str, Any]
_VERSION = version("howsure")


@dataclass(frozen=True)
class Study:
    seed: int
    settings: Config
    """The config's `segmentation` part."""
    subjects: dict[str, Subject]
    regions: Regions
    model: Description
    digests: dict[Path, str]
    synthetic: bool
    notes: list[str]
    """What the user should know about the inputs, though it is no fault."""
    unseen: bool
    """Whether the network is known not to have been trained on the sampled subjects."""
    damaged: dict[str, list[str]]
    """Subjects whose files are cut short or corrupt. They keep their place in the split."""

    @cached_property
    def cases(self) -> dict[str, Config]:
        return {case["name"]: case for case in self.settings["cases"]}

    @cached_property
    def families(self) -> list[tuple[str, str]]:
        """Each case's name, and how figures group it."""
        return [(name, family(case)) for name, case in self.cases.items()]

    @property
    def measures(self) -> list[str]:
        return self.settings["measures"]

    @property
    def trains(self) -> bool:
        return not self.model.checksums

    @property
    def training_waits(self) -> bool:
        """Training without a damaged subject would give other weights than the study's."""
        return self.trains and any(self.subjects[name].split != "test" for name in self.damaged)

    @cached_property
    def tested(self) -> list[str]:
        return [subject.name for subject in self._part("test")]

    @cached_property
    def validating(self) -> list[str]:
        """The labelled validation subjects, which choose a case and calibrate the light."""
        return [subject.name for subject in self._part("validation") if subject.label]

    @property
    def sampled(self) -> list[str]:
        return self.tested + self.validating

    @property
    def roles(self) -> list[tuple[bool, bool, str]]:
        """For each sampled subject: whether it validates, whether it has a label, its patient."""
        subjects = (self.subjects[name] for name in self.sampled)
        return [(s.split == "validation", bool(s.label), s.patient_key) for s in subjects]

    @cached_property
    def scored(self) -> bool:
        """Whether any test subject has a label."""
        return any(self.subjects[name].label for name in self.tested)

    @cached_property
    def order(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.subjects)}

    def subject(self, name: str) -> Job:
        """What a job needs to read one subject."""
        subject = self.subjects[name]
        return {
            "name": name,
            "scans": [str(path) for path in subject.scans],
            "volumes": subject.volumes,
            "channels": subject.channels,
            "label": subject.label and str(subject.label),
            "synthetic": self.synthetic,
        }

    def scans_digest(self, name: str) -> str:
        subject = self.subjects[name]
        return digest([self.digests[path] for path in subject.scans], subject.channels)

    def label_digest(self, name: str) -> str:
        label = self.subjects[name].label
        return digest(label and self.digests[label], list(self.regions.items()))

    @property
    def phantoms(self) -> Job:
        return {"key": digest(self.seed, _code("make_phantoms")), "seed": self.seed}

    @cached_property
    def model_check(self) -> Job:
        dropout = any(case.get("dropout") for case in self.cases.values())
        insert = self.model.settings["insert_dropout"]
        whole = (name for name in (*self.tested, *self.subjects) if name not in self.damaged)
        return {
            "key": digest(self.model.digest, dropout, insert, _code("check_model")),
            "model": self.model.settings,
            "checksums": self.model.checksums,
            "dropout": dropout,
            "subject": self.subject(next(whole, self.tested[0])),
        }

    @cached_property
    def training(self) -> Job:
        names = {part: [s.name for s in self._part(part)] for part in ("train", "validation")}
        data = [[(self.scans_digest(n), self.label_digest(n)) for n in p] for p in names.values()]
        plain = {"seed": self.seed, "steps": self.settings["training"]["steps"]}
        return {
            "key": digest(plain, data, self.model.network_digest, _code("train")),
            **plain,
            **{part: [self.subject(name) for name in names[part]] for part in names},
            "model": self.model.settings,
            "regions": self.regions,
        }

    def prediction(self, subject: str) -> Job:
        """One pass of the unperturbed network."""
        return {
            "key": digest(self._predictor, self.scans_digest(subject)),
            "model": self.model.settings,
            "subject": self.subject(subject),
            "version": _VERSION,
        }

    def samples(self, case: str) -> int:
        """An ensemble that nothing else varies has one sample for each member."""
        alone = is_ensemble_alone(self.cases[case])
        return len(self.model.checksums) if alone else self.settings["samples"]

    def sampling(self, subject: str, case: str) -> Job:
        job = self.prediction(subject)
        settings = self.cases[case]
        plain = {"case": settings, "samples": self.samples(case), "seed": self.seed}
        inserted = bool(settings.get("dropout")) and self.model.settings["insert_dropout"]
        contours = self.settings["contours"]
        kept = contours["model"] and contours["case"] == case
        plain["masked"] = list(self.regions).index(contours["region"]) if kept else None
        return {**job, **plain, "key": digest(job["key"], subject, plain, inserted)}

    @cached_property
    def _predictor(self) -> str:
        trained = self.trains and self.training["key"]
        return digest(self.model.digest, trained, list(self.regions), _code("sample"))

    def _part(self, part: str) -> list[Subject]:
        return [subject for subject in self.subjects.values() if subject.split == part]


def plan(
    config: Config, voxels: bool = True, seconds: float | None = None, known: Sequence[str] = ()
) -> Study:
    """Raise an InputError with every problem in the inputs, or give the study.

    Damaged files alone raise nothing: see `Study.damaged`.

    Without `voxels`, only the images' headers are checked. `seconds` limits the time spent reading
    scans, for a study that is only looked at: its jobs' keys then ignore the data. `known`
    problems are listed first.
    """
    settings, seed, synthetic = config["segmentation"], config["seed"], is_demo(config)
    problems = Problems([*known, *case_problems(settings["cases"])])
    dataset, folder = Dataset([], SCHEMES["brats"]), None
    with problems.collect():
        folder = outline(settings["model"])
        settings = _fitted(settings, folder.inputs, len(folder.weights))
    with problems.collect():
        dataset = _demo(settings) if synthetic else _read(settings)
    problems += dataset.problems
    labels = settings["labels"]
    stated = (SCHEMES[labels] if isinstance(labels, str) else labels) or dataset.regions
    labelled = any(subject.label for subject in dataset.subjects)
    if folder and not labels and not (labelled and stated):
        stated = own_regions(folder, labelled) or stated
    regions = stated or SCHEMES["brats"]
    problems += _contour_problems(settings, regions if stated or dataset.subjects else None)
    subjects = sorted(dataset.subjects, key=lambda subject: subject.name)
    files = [path for subject in subjects for path in subject.files]
    notes = list(dataset.notes)
    damaged: dict[str, list[str]] = {}

    if synthetic:
        made = digest(code_digest(phantoms.__name__), seed)
        digests = {path: digest(made, path.name) for path in files}
    else:
        digests = dict.fromkeys(files, "")
        with problems.collect():
            values, unread, damaged, faults = check_subjects(
                subjects, regions, voxels, seconds, _find_hounsfield_inputs(settings, folder)
            )
            Problems(faults).raise_any()
            if voxels and unread:
                notes.append(
                    f"of {unread:,} subjects' scans, only the headers and lengths were checked. "
                    "A run reads every voxel before it starts, and so does `howsure check --all`"
                )
            if voxels and values and not stated and 4 not in values:
                problems.append(
                    f"{settings['data']}: label values {sorted(map(int, values))} could mean "
                    "several things. Set segmentation.labels"
                )
    with problems.collect():
        model = describe(settings["model"], settings["modalities"], regions, subjects, folder)
    if problems:
        problems += chain(*damaged.values())
    problems.raise_any()

    trains = not model.checksums
    unseen = trains or all(subject.split for subject in subjects)
    subjects = split(subjects, settings["split"] if trains else (0, 0, 1), seed)
    check_split(subjects, trains)
    if not synthetic and seconds is None:
        digests = file_digests(files)
    by_name = {subject.name: subject for subject in subjects}
    return Study(
        seed, settings, by_name, regions, model, digests, synthetic, notes, unseen, damaged
    )


def _fitted(settings: Config, inputs: list[str] | None, members: int) -> Config:
    """The settings with the modalities in the model's order, and a case for an ensemble."""
    modalities, cases = settings["modalities"], settings["cases"]
    asked = [case["name"] for case in cases if case.get("ensemble")]
    if asked and members < 2:
        raise InputError(f"config: case `{asked[0]}` needs several weights or folds")
    if members > 1 and not asked:
        if any(case["name"].lower() == "ensemble" for case in cases):
            raise InputError("config: the case named `ensemble` needs `ensemble: true`")
        cases = [*cases, {"name": "ensemble", "ensemble": True}]
    if inputs:
        stated = modalities != complete()["segmentation"]["modalities"]
        modalities = in_order(inputs, modalities, stated)
    return {**settings, "modalities": modalities, "cases": cases}


def _find_hounsfield_inputs(settings: Config, folder: Folder | None) -> list[int]:
    """The CT inputs, unless the preprocessing takes any scale or discards negative values."""
    preprocess = settings["model"]["preprocess"]
    is_windowed = isinstance(preprocess, dict) and preprocess["clip"][0] >= 0
    if folder and preprocess not in ("none", "zscore") and not is_windowed:
        with suppress(InputError):  # `describe` reports it
            return find_ct_channels(settings["model"], folder, settings["modalities"])
    return []


def _contour_problems(settings: Config, regions: Regions | None) -> list[str]:
    """`regions` is None where the data, which names them, could not be read."""
    contours, cases = settings["contours"], [case["name"] for case in settings["cases"]]
    choices = {"region": regions, "modality": settings["modalities"], "case": cases}
    return [
        f"config: `segmentation.contours.{key}` is {contours[key]}, but must be one of "
        + ", ".join(names)
        for key, names in choices.items()
        if contours["model"] and names and contours[key] not in names
    ]


def _read(settings: Config) -> Dataset:
    return read_dataset(Path(settings["data"]).expanduser(), settings["modalities"])


def _demo(settings: Config) -> Dataset:
    problems = []
    if settings["modalities"] != list(phantoms.CONTRASTS) or settings["labels"] not in (
        None,
        "brats",
    ):
        problems.append(
            "config: `modalities` or `labels` is changed, but `segmentation.data` is empty"
        )
    return Dataset(phantoms.listing(PHANTOMS), SCHEMES["brats"], problems)


def _code(step: str) -> str:
    return code_digest(f"howsure.segmentation.steps.{step}")
