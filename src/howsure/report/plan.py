"""What the report's rules need to know before any job runs. None of it names a user's file."""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from howsure.fingerprints import digest
from howsure.planning import Plans
from howsure.privacy import without_folders
from howsure.segmentation import targets
from howsure.segmentation.figures.words import describe, region_name
from howsure.segmentation.study import Study
from howsure.settings import ROOT, Config, is_demo

CAPTIONS = ROOT / "workflow" / "report"
# Each kind of figure has its caption in CAPTIONS, and its section and title here.
KINDS = {
    "review": ("Subjects", "Expected against true Dice"),
    "correlation": ("Stability", "Do the cases agree on where the doubt lies?"),
    "levels": ("Stability", "Do they agree on how much there is?"),
    "pca": ("Stability", "Would one map do?"),
    "maps": ("Stability", "One slice in every case"),
    "noise": ("Settings", "Does a map repeat under another seed?"),
    "usefulness": ("Settings", "Do the maps find the errors?"),
    "reliability": ("Settings", "Are the probabilities calibrated?"),
    "radiomics_lights": ("Radiomics", "How often each light is wrong"),
    "radiomics_feature_space": ("Radiomics", "The feature space"),
    "radiomics_calibration": ("Radiomics", "Is the risk calibrated?"),
    "radiomics_distances": ("Radiomics", "Distances between training patients"),
    "training": ("Methods", "Training"),
}
_FILE_KEYS = {"data", "outcomes", "patients", "folder", "weights", "model"}
_SEGMENTATION_TABLES = "subjects lights cases correlation_mean pca_mean noise_mean usefulness_mean"
_RADIOMICS_TABLES = "predictions metrics lights distances"


class Shown(NamedTuple):
    """A figure in the report."""

    name: str
    kind: str
    label: str = ""
    """What tells it from others of its kind."""
    subject: str = ""


def outline(config: Config, plans: Plans) -> Config:
    """The study as the report states it. A half that is off is None."""
    radiomics = plans.radiomics and {
        key: plans.radiomics.settings[key] for key in config["radiomics"]
    }
    return {
        "seed": config["seed"],
        "synthetic": is_demo(config),
        **config["report"],
        "segmentation": plans.segmentation and _segmentation(plans.segmentation),
        "radiomics": _stated(radiomics),
        "contours": bool(plans.contours),
    }


def figures(config: Config, plans: Plans) -> list[Shown]:
    shown = []
    if study := plans.segmentation:
        shown += [_described(name, study) for name in targets.figures(study)]
    if plans.radiomics:
        shown += [Shown(kind, kind) for kind in KINDS if kind.startswith("radiomics")]
    return [figure for figure in shown if config["report"]["images"] or figure.kind != "maps"]


def tables(stated: Config) -> list[str]:
    """The tables that the report reads, under results/."""
    names = []
    if stated["segmentation"]:
        names += [f"tables/{name}.tsv" for name in _SEGMENTATION_TABLES.split()]
    if stated["radiomics"]:
        names += [f"radiomics/{name}.tsv" for name in _RADIOMICS_TABLES.split()]
    return names + ["contours/predictions.tsv"] * stated["contours"]


def other_sources(stated: Config) -> list[str]:
    """All else that it reads, but for figures."""
    names = ["contours/patients"] * stated["contours"]
    if study := stated["segmentation"]:
        names += ["recommendation.yaml", "model/model.json", *sidecars(study)]
        names += ["model/weights.pt", "model/training.json"] * (not study["checksums"])
        names += [f"viewer/{name}.zip" for name in study["tested"] if stated["images"]]
    if stated["radiomics"]:
        names += ["radiomics/model.json", "radiomics/notes.json", "radiomics/patients"]
    return names


def sidecars(study: Config) -> list[str]:
    cases = [case["name"] for case in study["settings"]["cases"]]
    return [f"maps/{name}/{case}/mean.json" for name in study["tested"] for case in cases]


def assets_digest() -> str:
    """A digest of the templates, scripts, styles and captions, which `code_digest` does not see."""
    folders = [Path(__file__).with_name("templates"), Path(__file__).with_name("static"), CAPTIONS]
    paths = (path for folder in folders for path in folder.glob("[!.]*"))
    return digest({path.name: path.read_text("utf-8") for path in paths})


def _segmentation(study: Study) -> Config:
    model = {key: study.model.settings[key] for key in study.settings["model"]}
    model["ct"] = [study.settings["modalities"][channel] for channel in model["ct"]]
    return {
        "settings": _stated(study.settings | {"model": model, "labels": study.regions}),
        "regions": list(study.regions),
        "parts": dict(Counter(subject.split for subject in study.subjects.values())),
        "tested": study.tested,
        "validating": len(study.validating),
        "checksums": study.model.checksums,
    }


def _stated(value: Any, key: str = "") -> Any:
    """Settings without the places of files, so that moving one changes nothing."""
    if isinstance(value, dict):
        return {
            name: _stated(item, name if key != "labels" else "") for name, item in value.items()
        }
    if key in _FILE_KEYS and value and value not in ("equal", "model"):  # radiomics.weights
        return "(given)"
    if isinstance(value, list | tuple):
        return [_stated(item) for item in value]
    return without_folders(value) if isinstance(value, str) else value


def _described(name: str, study: Study) -> Shown:
    kind, _, rest = name.partition("_")
    if kind in ("maps", "correlation", "levels", "pca"):
        for region in sorted(study.regions, key=len, reverse=True):
            for measure in study.measures:
                if f"_{rest}".endswith(ending := f"_{region}_{measure}"):
                    subject = rest[: -len(ending)]
                    if not subject or subject in study.subjects:
                        label = f"{subject}: " * bool(subject) + describe(region, measure)
                        return Shown(name, kind, label, subject)
    return Shown(name, kind, region_name(rest).capitalize())
