"""The results that the report reads. Nothing is computed again from scans or maps."""

import hashlib
import re
import statistics
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from howsure.evidence import AMBER, GREEN, RED
from howsure.files import read_json
from howsure.radiomics.saved import SavedModel, read_model
from howsure.report.plan import sidecars
from howsure.settings import Config
from howsure.tables.cells import unguard

URGENCY = {RED: 0, AMBER: 1, GREEN: 2}
_TEXT = (
    "subject region measure case case_a case_b light reason disruptive against_baseline id split "
    "outcome model_class final_class distance_light from to"
)


def read_result(path: Path) -> pd.DataFrame:
    """A table that howsure wrote. Names stay as they were typed, be they 007 or NA."""
    text = dict.fromkeys(_TEXT.split(), str)
    table = pd.read_csv(path, sep="\t", dtype=text, keep_default_na=False, na_values=[""])
    for name in table.columns.intersection(list(text)):
        table[name] = table[name].fillna("").map(unguard)
    return table


@dataclass(frozen=True)
class Segmentation:
    folder: Path
    outline: Config
    """As `plan.outline` gives it."""

    def table(self, name: str) -> pd.DataFrame:
        return read_result(self.folder / "tables" / f"{name}.tsv")

    @property
    def settings(self) -> Config:
        return self.outline["settings"]

    @property
    def regions(self) -> list[str]:
        return self.outline["regions"]

    @cached_property
    def subjects(self) -> pd.DataFrame:
        return self.table("subjects")

    @cached_property
    def by_need(self) -> pd.DataFrame:
        """The subjects' regions: red first, and within a light by expected Dice."""
        rows = self.subjects.assign(urgency=self.subjects["light"].map(URGENCY))
        return rows.sort_values(["urgency", "expected_dice", "subject"], kind="stable")

    @cached_property
    def ranked(self) -> pd.DataFrame:
        """Each subject's weakest region."""
        return self.by_need.drop_duplicates("subject")

    @cached_property
    def recommendation(self) -> tuple[list[str], str]:
        """Its sentences, and its config."""
        text = (self.folder / "recommendation.yaml").read_text("utf-8")
        lines = re.sub(r"(-?)\n#   ", lambda wrap: wrap[1] or " ", text).splitlines()
        config = "\n".join(line for line in lines if not line.startswith("#"))
        return [line[2:] for line in lines if line.startswith("#")], config.removeprefix("{}")

    @cached_property
    def best_case(self) -> str:
        """The recommended one or, without one, the first."""
        advised = yaml.safe_load(self.recommendation[1]) or {"segmentation": self.settings}
        return advised["segmentation"]["cases"][0]["name"]

    @cached_property
    def sidecars(self) -> list[dict[str, Any]]:
        return [read_json(self.folder / name) for name in sidecars(self.outline)]

    @cached_property
    def samples(self) -> dict[str, int]:
        """How many each case took."""
        return {about["case"]["name"]: about["samples"] for about in self.sidecars}

    @property
    def usual_samples(self) -> int:
        return statistics.mode(self.samples.values())

    @cached_property
    def network(self) -> dict[str, Any]:
        return read_json(self.folder / "model" / "model.json")

    @cached_property
    def training(self) -> dict[str, Any] | None:
        trained = not self.outline["checksums"]
        return read_json(self.folder / "model" / "training.json") if trained else None

    @property
    def checksums(self) -> list[str]:
        weights = self.folder / "model" / "weights.pt"
        return self.outline["checksums"] or [hashlib.sha256(weights.read_bytes()).hexdigest()]


@dataclass(frozen=True)
class Radiomics:
    folder: Path
    settings: Config

    def table(self, name: str) -> pd.DataFrame:
        return read_result(self.folder / f"{name}.tsv")

    @cached_property
    def saved(self) -> SavedModel:
        return read_model(self.folder / "model.json")

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return self.table("predictions")

    @property
    def notes(self) -> dict[str, list[str]]:
        return read_json(self.folder / "notes.json")


@dataclass(frozen=True)
class Results:
    """A part that is off is None."""

    segmentation: Segmentation | None
    radiomics: Radiomics | None
    contours: pd.DataFrame | None
    """The risk of each segmented subject."""

    @classmethod
    def read(cls, folder: Path, stated: Config) -> "Results":
        return cls(
            stated["segmentation"] and Segmentation(folder, stated["segmentation"]),
            stated["radiomics"] and Radiomics(folder / "radiomics", stated["radiomics"]),
            read_result(folder / "contours" / "predictions.tsv") if stated["contours"] else None,
        )
