"""The report's tables: which columns, under what headings, to how many digits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from howsure.privacy import without_folders
from howsure.report.sources import URGENCY, Radiomics, Segmentation
from howsure.report.words import case_settings
from howsure.segmentation.figures.words import region_name

MOST_ROWS = 3000
_LONGEST = 400  # characters in a cell
# A column's style is one of these, or the format of its numbers.
TEXT, PROSE, LIGHT, NAME = "text", "prose", "light", "name"


class Cell(NamedTuple):
    text: str
    key: str
    """The number to sort by, if not by the text."""


@dataclass(frozen=True)
class Table:
    title: str
    file: str
    """Where all of its rows and digits are, under results/."""
    styles: dict[str, str]
    """By heading."""
    rows: list[list[Cell]]
    total: int

    @classmethod
    def of(
        cls, title: str, file: str, frame: pd.DataFrame, columns: Mapping[str, tuple[str, str]]
    ) -> "Table":
        """`columns` gives each heading's column and style. Empty columns are left out.

        A number is followed by its interval where `frame` has that column with _low and _high.
        """
        shown = frame.head(MOST_ROWS)
        cells = {
            heading: _cells(shown, name, style)
            for heading, (name, style) in columns.items()
            if name in frame
        }
        cells = {heading: c for heading, c in cells.items() if any(cell.text for cell in c)}
        styles = {heading: columns[heading][1] for heading in cells}
        rows = [list(row) for row in zip(*cells.values(), strict=True)]
        return cls(title, file, styles, rows, len(frame))


def _cells(frame: pd.DataFrame, name: str, style: str) -> list[Cell]:
    if style == LIGHT:
        return [Cell(light, str(URGENCY.get(light, ""))) for light in frame[name]]
    if style in (TEXT, PROSE, NAME):
        return [Cell(without_folders(text)[:_LONGEST], "") for text in frame[name].fillna("")]
    ends = frame.reindex(columns=[name, f"{name}_low", f"{name}_high"])
    return [_number(style, *row) for row in ends.itertuples(index=False)]


def _number(style: str, value: Any, low: Any, high: Any) -> Cell:
    if pd.isna(value):
        return Cell("", "")
    interval = "" if pd.isna(low) else f" ({low:{style}} to {high:{style}})"
    return Cell(f"{value:{style}}{interval}", f"{min(value, 1e300):.6g}")


def _in_words(frame: pd.DataFrame) -> pd.DataFrame:
    words = {"region": region_name, "measure": lambda name: name.replace("_", " ")}
    return frame.assign(**{key: frame[key].map(say) for key, say in words.items() if key in frame})


def segmentation_tables(study: Segmentation) -> dict[str, Table]:
    ranked = _in_words(study.ranked).assign(place=range(1, len(study.ranked) + 1))
    regions = _in_words(ranked[["subject"]].merge(study.subjects)).rename(
        columns={"volume_low": "volume_ml_low", "volume_high": "volume_ml_high"}
    )
    noise, usefulness = study.table("noise_mean"), study.table("usefulness_mean")
    keys = ["region", "measure", "case"]
    maps = noise.merge(usefulness.astype(dict.fromkeys(keys, str)), "outer", keys)
    entropy = maps[maps["measure"] == "entropy"].groupby("case")[["r_repeat", "auprc"]].mean()
    cases = study.table("cases").join(entropy, "case")
    cases["settings"] = [case_settings(case) for case in study.settings["cases"]]
    cases["advice"] = [
        f"avoid: it {flag}" if flag else "recommended" * (chosen == "yes")
        for flag, chosen in zip(cases["disruptive"], cases["recommended"], strict=True)
    ]
    dice = {"Expected Dice": ("expected_dice", ".2f"), "True Dice": ("dice", ".2f")}
    is_conformal = (regions["volume_interval"] == "conformal").all()
    volume_heading = f"Volume, ml ({'90% interval' if is_conformal else 'uncalibrated range'})"
    return {
        "subjects": Table.of(
            "Subjects, those most in need of review first",
            "tables/subjects.tsv",
            ranked,
            {"Rank": ("place", "d"), "Subject": ("subject", NAME), "Light": ("light", LIGHT)}
            | {"Weakest region": ("region", TEXT), **dice, "Why": ("reason", PROSE)},
        ),
        "regions": Table.of(
            "Every region of every subject",
            "tables/subjects.tsv",
            regions,
            {"Subject": ("subject", TEXT), "Region": ("region", TEXT), "Light": ("light", LIGHT)}
            | dice
            | {volume_heading: ("volume_ml", ".1f")}
            | {"Interval": ("volume_interval", TEXT), "True volume, ml": ("true_volume_ml", ".1f")},
        ),
        "lights": Table.of(
            "How often each light failed, on labelled subjects",
            "tables/lights.tsv",
            _in_words(study.table("lights")),
            {"Region": ("region", TEXT), "Light": ("light", LIGHT), "Set": ("measured_on", TEXT)}
            | {"Subjects": ("subjects", ".0f"), "Failures (95% interval)": ("share", ".0%")},
        ),
        "cases": Table.of(
            "The cases, with their entropy maps' means over the regions",
            "tables/cases.tsv",
            cases.assign(number=range(1, len(cases) + 1)),
            {"No.": ("number", "d"), "Case": ("case", TEXT), "Settings": ("settings", PROSE)}
            | {"Repeats at": ("r_repeat", ".2f"), "AUPRC": ("auprc", ".3f")}
            | {"Dice change": ("dice_change", "+z.2f"), "Advice": ("advice", PROSE)},
        ),
        "maps": Table.of(
            "Every map on the test subjects, with 95% intervals",
            "tables/{noise,usefulness}_mean.tsv",
            _in_words(maps),
            {"Region": ("region", TEXT), "Measure": ("measure", TEXT), "Case": ("case", TEXT)}
            | {"Repeats at": ("r_repeat", ".2f"), "Samples needed": ("samples_needed", ",.0f")}
            | {"AUPRC": ("auprc", ".2f"), "AUROC": ("auroc", ".2f")}
            | {
                "QU-BraTS": ("qu_brats", ".2f"),
                "Against the free maps": ("against_baseline", TEXT),
            },
        ),
    }


def radiomics_tables(radiomics: Radiomics) -> dict[str, Table]:
    metrics = radiomics.table("metrics")
    wide = metrics.pivot(index="set", columns="metric").loc[metrics["set"].unique()]
    wide.columns = [metric + f"_{part}" * (part != "value") for part, metric in wide.columns]
    lights = radiomics.table("lights").rename(columns={"low": "error_low", "high": "error_high"})
    quartiles = {"Least": "min", "Q1": "q1", "Median": "median", "Q3": "q3", "Most": "max"}
    return {
        "metrics": Table.of(
            "How good the model is, with 95% intervals",
            "radiomics/metrics.tsv",
            wide.reset_index(),
            {"Set": ("set", TEXT), "Patients": ("accuracy_patients", ",.0f"), "AUC": ("auc", ".2f")}
            | {n.capitalize(): (n, ".2f") for n in ("accuracy", "sensitivity", "specificity")},
        ),
        "errors": Table.of(
            "How often the model was wrong under each light",
            "radiomics/lights.tsv",
            lights[lights["kind"] == "light"],
            {"Set": ("set", TEXT), "Light": ("colour", LIGHT), "Patients": ("patients", ",.0f")}
            | {"Wrong (95% interval)": ("error", ".0%")},
        ),
        "distances": Table.of(
            "Distances from training patients to their nearest neighbours",
            "radiomics/distances.tsv",
            radiomics.table("distances"),
            {"From class": ("from", TEXT), "To class": ("to", TEXT)}
            | {heading: (name, ".2f") for heading, name in quartiles.items()},
        ),
    }


def patient_table(rows: pd.DataFrame, file: str) -> Table:
    return Table.of(
        "Patients, new ones first and red first",
        file,
        rows,
        {"Patient": ("id", NAME), "Light": ("light", LIGHT), "Set": ("split", TEXT)}
        | {"Risk": ("probability", ".1%"), "Predicted": ("model_class", TEXT)}
        | {"Outcome": ("outcome", TEXT), "Contours that flip it": ("flipped", ".0%")}
        | {"Why": ("reason", PROSE)},
    )
