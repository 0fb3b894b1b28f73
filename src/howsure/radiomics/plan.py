"""What the workflow needs to know before any job runs. Every input is checked here."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from howsure.amounts import some
from howsure.config_files import read_yaml
from howsure.errors import InputError, Problems
from howsure.fingerprints import code_digest, digest, file_digests
from howsure.radiomics import patients, phantoms, scans
from howsure.radiomics.cohort import Cohort, notes_on, read_labels
from howsure.radiomics.features import FEATURES
from howsure.radiomics.patients import Patients
from howsure.radiomics.scans import Scan
from howsure.settings import DEFAULTS, Config, is_demo
from howsure.tables import read_table
from howsure.tables.cells import fold

DEMO = Path("results/synthetic/radiomics")

_FEATURE_KEYS = "data id outcome features candidates missing_values contour spacing intensity_range"
_COHORT_KEYS = f"{_FEATURE_KEYS} outcomes outcomes_id positive negative split seed"


class Job(NamedTuple):
    argument: str  # of `measure_job`, as JSON; it changes whenever the result might
    needs: list[str]  # files that the workflow makes; users' files count by their digests


@dataclass
class Plan:
    settings: Config  # the radiomics block, with `seed` and `synthetic`
    records: list[str] = field(default_factory=list)  # how the cohort's features are made
    features: list[str] = field(default_factory=list)  # that the model has, or may choose
    cohort_scans: list[Scan] = field(default_factory=list)
    new_scans: list[Scan] = field(default_factory=list)
    digests: dict[str, str] = field(default_factory=dict)  # of each user's file or folder
    notes: list[str] = field(default_factory=list)  # what the user should know, but no fault
    problems: Problems = field(default_factory=Problems)  # that stop a model, but not features.tsv

    @property
    def record(self) -> str:
        """How scans are measured."""
        return self.records[0] if self.records else ""

    def require_model(self) -> None:
        self.problems.raise_any()

    def params(self, stage: str) -> Config:
        """Exactly the settings that a stage uses, and digests of the tables that they name."""
        keys = {
            "features": _FEATURE_KEYS,
            "model": f"{_COHORT_KEYS} neighbours weights distance_light empty_space max_error "
            "confidence keep_ids synthetic modality perturbation",
            "predictions": f"{_COHORT_KEYS} patients",
        }[stage].split()
        used = {key: self.settings[key] for key in keys}
        tables = (used.get(key) for key in ("data", "outcomes", "patients"))
        return used | {"digests": [self.digests.get(path, "") for path in tables if path]}

    def jobs(self, perturbed: bool = False) -> dict[str, Job]:
        """The job for each scan's key: to measure its mask, or perturbations of it."""
        code, jobs = code_digest(f"howsure.radiomics.{'outlines' if perturbed else 'scans'}"), {}
        how = {"perturbation": self.settings["perturbation"]} if perturbed else {}
        for scan in self.cohort_scans + self.new_scans:
            files = [scan.image, scan.mask]
            digests = [code, *map(self.digests.get, files)]
            argument = json.dumps({"scan": scan, "record": self.record, "digests": digests} | how)
            jobs[scan.key] = Job(argument, files if self.settings["synthetic"] else [])
        return jobs


def templates_digest() -> str:
    """A digest of the pages' templates, which `code_digest` does not see."""
    folder = Path(__file__).with_name("templates")
    return digest({path.name: path.read_text("utf-8") for path in folder.glob("*.html")})


def plan(config: Config, digests: bool = True) -> Plan:
    """Check the inputs, and raise InputError with every problem.

    features.tsv needs no outcomes and any number of patients. So where only a model is out of
    reach, and there are scans to measure, the problems wait in the plan for `require_model`.
    Only a workflow needs the files' `digests`.
    """
    result = Plan(config["radiomics"] | {"seed": config["seed"], "synthetic": is_demo(config)})
    # The schema takes 2.0 for 2.
    for key in ("features", "neighbours", "pages", "perturbations", "seed"):
        if isinstance(result.settings[key], float):
            result.settings[key] = int(result.settings[key])
    how = [result.settings[key] for key in ("perturbations", "perturbation_mm", "seed")]
    result.settings["perturbation"] = how if how[0] else None
    problems = _check_settings(result.settings)
    with problems.collect():
        (_plan_demo if is_demo(config) else _plan_data)(result)
        masks = result.cohort_scans or result.new_scans
        if how[0] and not (masks and set(result.features) & set(FEATURES)):
            problems.append(
                "config: `radiomics.perturbations` needs the model's features to be measured from "
                "`image` and `mask` columns, with no feature columns in their place"
            )
    if problems or not result.cohort_scans:
        Problems(problems + result.problems).raise_any()
    if digests and not is_demo(config):
        result.digests = _digests(result)
    return result


def _check_settings(settings: Config) -> Problems:
    problems = Problems()
    for key in ("distance_light", "intensity_range"):
        if settings[key] and settings[key][0] > settings[key][1]:
            problems.append(f"config: `radiomics.{key}` must have its lower number first")
    named = settings["features"] if isinstance(settings["features"], list) else []
    if isinstance(settings["weights"], dict):
        problems += [
            f"config: `radiomics.weights` has {name!r}, which is not named in `radiomics.features`"
            for name in settings["weights"]
            if fold(str(name)) not in map(fold, named)
        ]
    if named and settings["candidates"]:
        problems.append("config: `radiomics.candidates` needs a number as `radiomics.features`")
    return problems


def _plan_demo(result: Plan) -> None:
    settings, defaults = result.settings, read_yaml(DEFAULTS)["radiomics"]
    if own := [k for k in ("id", "outcome", "outcomes", "patients") if settings[k] != defaults[k]]:
        raise InputError(f"config: `radiomics.{own[0]}` is set, but `radiomics.data` is not")
    named = settings["features"] if isinstance(settings["features"], list) else []
    if unknown := [name for name in named if fold(name) not in FEATURES]:
        raise InputError(
            f"config: `radiomics.features` has {unknown[0]!r}, but the demo's features are "
            f"{', '.join(FEATURES)}"
        )
    settings |= {"data": str(DEMO / "cohort.csv"), "patients": str(DEMO / "patients.csv")}
    result.records = [scans.record(settings["spacing"], settings["intensity_range"])]
    result.features = list(map(fold, named)) or list(FEATURES)
    result.cohort_scans, result.new_scans = (
        [
            Scan(f"{DEMO / name}_image.nii.gz", f"{DEMO / name}_mask.nii.gz", settings["contour"])
            for name in ids
        ]
        for ids in (phantoms.COHORT_IDS, phantoms.NEW_IDS)
    )


def _plan_data(result: Plan) -> None:
    settings, problems = result.settings, Problems()
    table = read_table(settings["data"], [settings["id"]])
    found = labels = new = None
    with problems.collect():
        found, names = patients.read_cohort(table, settings)
        patients.check_scans(found)
    with result.problems.collect():
        labels = read_labels(table, settings, found.values if found else None)

    needed = names if found and isinstance(settings["features"], list) else []
    if found and labels:
        cohort = Cohort(table, found, labels, names, settings)
        result.notes = [f"{note}: {some(items, 8)}" for note, items in notes_on(cohort).items()]
        for row in cohort.training if found.scans else ():
            from howsure.radiomics.lesions import check_complete

            for path in found.scans[row][:2]:
                with result.problems.collect():
                    check_complete(Path(path))
        with result.problems.collect():
            cohort.check()
            needed = needed if found.scans else cohort.chosen()
    if settings["patients"]:
        with result.problems.collect():
            new = _check_new(settings, found, needed)
    if problems or not found:
        raise InputError(*problems)

    result.records, result.features = found.records, needed or names
    result.cohort_scans = list(dict.fromkeys(found.scans.values()))
    result.new_scans = list(dict.fromkeys(new.scans.values())) if new else []


def _check_new(settings: Config, cohort: Patients | None, names: list[str]) -> Patients:
    """The new patients. No `names` means that the model's features are not known yet."""
    table, id_column = patients.open_new(settings["patients"], settings["id"])
    if not names and patients.has_scans(table) and cohort and cohort.scans:
        names = list(FEATURES)
    records = cohort.records if cohort else []
    new = patients.read_new(table, id_column, names, records, settings["contour"])
    patients.check_scans(new)
    return new


def _digests(result: Plan) -> dict[str, str]:
    tables = filter(None, (result.settings[key] for key in ("data", "outcomes", "patients")))
    files = {path: [Path(path)] for path in tables if Path(path).is_file()}
    for scan in result.cohort_scans + result.new_scans:
        from howsure.radiomics.lesions import source_files

        files |= {path: source_files(Path(path)) for path in (scan.image, scan.mask)}
    checksums = file_digests(file for group in files.values() for file in group)
    return {path: digest([checksums[file] for file in group]) for path, group in files.items()}
