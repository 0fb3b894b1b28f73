"""Putting the report together: one file, which can ask for nothing from outside itself."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from howsure.amounts import counted
from howsure.files import StrPath, atomic
from howsure.privacy import for_a_page
from howsure.radiomics import wording
from howsure.report import figures, findings, tables, words
from howsure.report.methods import methods
from howsure.report.patients import patients
from howsure.report.plan import Shown
from howsure.report.sources import Results
from howsure.report.viewers import COLOURS, Viewers, viewers
from howsure.segmentation.figures.words import UNITS, region_name
from howsure.settings import Config

# Shares of the report's size. The viewer has what they and the text leave.
_FIGURES, _PATIENTS = 0.15, 0.08
_VIEWER_CONTROLS = 60_000  # bytes
_STATIC = Path(__file__).with_name("static")
_SCRIPTS = ("unpack", "page", "tables", "patients", "painting", "viewer")
_STYLES = ("page", "viewer", "print")
_TEMPLATES = Environment(
    loader=PackageLoader("howsure.report"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=for_a_page,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {
    "words": words,
    "counted": counted,
    "wording": wording,
    "region_name": region_name,
}
_TEMPLATES.globals |= {"UNITS": UNITS, "COLOURS": COLOURS, "SYNTHETIC": findings.SYNTHETIC}


def write_report(
    stated: Config, shown: Sequence[Shown], folder: Path, report: StrPath, sentences: StrPath
) -> None:
    """`stated` and `shown` are the plan's outline and figures, and `folder` holds the results."""
    results, size = Results.read(folder, stated), stated["megabytes"] * 1e6
    study, radiomics = results.segmentation, results.radiomics
    ranked = study.ranked["subject"].tolist() if study else []
    content: dict[str, Any] = {
        "stated": stated,
        "study": study,
        "radiomics": radiomics,
        "findings": findings.findings(results),
        "figures": figures.groups(shown, folder / "figures", ranked, _FIGURES * size),
        "methods": methods(results, stated),
        "config": _config(stated),
        "tables": tables.segmentation_tables(study) if study else {},
        "patients": {},
        "viewers": Viewers([]),
        **_assets(),
    }
    limits = stated["images"], _PATIENTS * size
    if radiomics:
        content["tables"] |= tables.radiomics_tables(radiomics)
        content["patients"]["radiomics"] = patients(
            radiomics.predictions, folder, "radiomics", radiomics.settings["pages"], *limits
        )
    if results.contours is not None:
        content["patients"]["contours"] = patients(
            results.contours, folder, "contours", None, *limits
        )
    template = _TEMPLATES.get_template("report.html")
    if study and stated["images"]:
        left = size - len(template.render(content).encode()) - _VIEWER_CONTROLS
        content["viewers"] = viewers(study, folder / "viewer", left)
    for path, text in (
        (report, template.render(content)),
        (sentences, findings.as_text(content["findings"], stated["synthetic"])),
    ):
        with atomic(path) as partial:
            partial.write_text(text, encoding="utf-8")


def _config(stated: Config) -> str:
    halves = {
        "segmentation": stated["segmentation"] and stated["segmentation"]["settings"],
        "radiomics": stated["radiomics"],
    }
    config = {"seed": stated["seed"]} | {name: half for name, half in halves.items() if half}
    return yaml.safe_dump(config, sort_keys=False, default_flow_style=None, allow_unicode=True)


def _assets() -> dict[str, Markup]:
    """The styles and the script, with the digest by which the page's policy allows no other."""
    script = "\n".join((_STATIC / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    styles = "\n".join((_STATIC / f"{name}.css").read_text("utf-8") for name in _STYLES)
    checksum = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return {"script": Markup(script), "styles": Markup(styles), "checksum": Markup(checksum)}
