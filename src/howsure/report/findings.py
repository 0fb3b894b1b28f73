"""The findings, as plain sentences that claim no more than the numbers show."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from howsure.amounts import counted
from howsure.evidence import AMBER, GREEN, RED
from howsure.privacy import without_folders
from howsure.radiomics import wording
from howsure.radiomics.performance import CROSS_VALIDATION
from howsure.report.sources import Radiomics, Results, Segmentation
from howsure.report.words import joined, sentence
from howsure.segmentation.analysis.quality import MIN_CALIBRATION_SUBJECTS
from howsure.segmentation.figures.words import region_name

SYNTHETIC = "This is a demo on synthetic data, not patients: it shows the method and nothing else."
Findings = dict[str, list[str]]
"""Sentences, by the section of the report that bears them out."""

_FEW = 10  # subjects
_CLEAR_GAP = 0.1  # between two correlations
_READABLE = 0.7  # below this repeatability, the gap is itself mostly noise
_NAMED = 3


def findings(results: Results) -> Findings:
    found: dict[str, Iterator[str]] = {}
    if study := results.segmentation:
        found |= {"Stability": _stability(study), "Settings": _setting(study)}
        found["Subjects"] = _subjects(study)
    if results.radiomics:
        found["Radiomics"] = _radiomics(results.radiomics)
    if results.contours is not None:
        found["Contours"] = _contours(results.contours)
    return {section: list(map(_one_line, lines)) for section, lines in found.items()}


def as_text(found: Findings, synthetic: bool) -> str:
    lines = [SYNTHETIC] * synthetic + [line for part in found.values() for line in part]
    return "".join(f"{line}\n" for line in lines)


def _one_line(text: str) -> str:
    """Users' names can neither break a line nor steer a terminal."""
    return "".join(c if c.isprintable() else " " for c in without_folders(text))


def _stability(study: Segmentation) -> Iterator[str]:
    """Disruptive cases are left out where others remain, as nobody would use them."""
    cases = study.table("cases")
    sound = cases.loc[cases["disruptive"] == "", "case"]
    used = sound if len(sound) > 1 else cases["case"]
    pairs, noise, pca = (
        study.table(f"{name}_mean").query("measure == 'entropy'")
        for name in ("correlation", "noise", "pca")
    )
    inside = pairs["case_a"].isin(used) & pairs["case_b"].isin(used)
    pairs = pairs[inside & (pairs["case_a"] < pairs["case_b"])].dropna(subset="r")
    repeats = noise[noise["case"].isin(used)].set_index(["region", "case"])["r_repeat"]
    count, target = len(study.ranked), study.settings["trust"]["repeatability"]

    if len(cases) == 1:
        yield "With one case, nothing shows how much the maps depend on their settings."
    elif pairs.empty:
        yield "No two cases could be compared: their entropy maps are empty or constant."
    else:
        yield from _against_noise(pairs, repeats, target)
        r = pairs["r"]
        which = f"the {len(used)} cases" + " that are not disruptive" * (len(used) < len(cases))
        span = f", from {r.min():.2f} to {r.max():.2f} over pairs and regions" * (len(r) > 1)
        yield f"Between {which}, entropy maps correlate at a median of {r.median():.2f}{span}."
    if repeats.notna().any():
        itself = repeats.median()
        short = f", short of the target of {target:g}" * bool(itself < target)
        yield f"A typical case repeats its own map under another seed at {itself:.2f}{short}."
    else:
        yield "Whether a map repeats under another seed could not be estimated."
    first = pca.loc[pca["component"] == 1, "explained"].dropna()
    if len(cases) > 1 and len(first):
        share = " to ".join(dict.fromkeys(f"{end:.0%}" for end in (first.min(), first.max())))
        yield f"One pattern explains {share} of the variance across all the cases."
    if count < _FEW:
        yield f"These figures rest on only {counted(count, 'test subject')}, so they are rough."


def _against_noise(pairs: pd.DataFrame, repeats: pd.Series, target: float) -> Iterator[str]:
    """Noise alone would leave two cases correlated at the geometric mean of their repeats."""
    a, b = (
        repeats.reindex(pd.MultiIndex.from_frame(pairs[["region", side]])).to_numpy()
        for side in ("case_a", "case_b")
    )
    gaps = pd.Series(np.sqrt((a * b).clip(0)) - pairs["r"].to_numpy()).dropna()
    if gaps.empty:
        return
    if gaps.median() > _CLEAR_GAP and repeats.median() >= _READABLE:
        yield "The setting changes the uncertainty maps more than chance does, so always state it."
    elif repeats.median() < target:
        yield "The maps are noisy: take more samples before comparing them."
    else:
        yield "A typical pair of these settings differs little more than two seeds do."


def _setting(study: Segmentation) -> Iterator[str]:
    """The recommendation's verdict, without its lines on single cases."""
    cases = study.table("cases")
    details = ("Avoid ", *(f"{name}: " for name in cases["case"]))
    lines = [line for line in study.recommendation[0] if not line.startswith("Synthetic data")]
    yield from takewhile(lambda line: not line.startswith(details), lines)
    disruptive = cases.loc[cases["disruptive"] != "", "case"]
    if 0 < len(disruptive) < len(cases):
        verb = "it disrupts" if len(disruptive) == 1 else "they disrupt"
        yield f"Avoid {joined(disruptive, 6)}: {verb} the network."


def _subjects(study: Segmentation) -> Iterator[str]:
    ranked, rows, good = study.ranked, study.subjects, study.settings["trust"]["good_dice"]
    yield f"Of {counted(len(ranked), 'test subject')}, {_tally(ranked)}, by their weakest region."
    doubtful = ranked[ranked["light"] != GREEN].head(_NAMED)
    if len(doubtful):
        names = (
            f"{row.subject} ({region_name(row.region)}, expected Dice {row.expected_dice:.2f})"
            for row in doubtful.itertuples()
        )
        yield f"Look first at {joined(names)}."
    labelled = rows.dropna(subset="dice")
    if not rows["calibrated_on"].any():
        yield (
            "The expected Dice is not calibrated and no light can be green: that takes "
            f"{MIN_CALIBRATION_SUBJECTS} labelled patients whom the network is known not to have "
            "seen."
        )
    elif not (rows["light"] == GREEN).any() and len(amber := rows[rows["light"] == AMBER]):
        yield sentence(amber["reason"].mode()[0])
    if len(labelled):
        failed = labelled[labelled["dice"] < good]
        text = f"Against the labels, {_some(len(failed))} of {counted(len(labelled), 'region')}"
        text += f" fell below a Dice of {good:g}"
        yield f"{text}; of those, {_tally(failed)}." if len(failed) else f"{text}."


def _radiomics(radiomics: Radiomics) -> Iterator[str]:
    model = radiomics.saved.model
    if not model.has_green:
        yield wording.verdict(model).replace("This model", "The radiomics model", 1)
    else:
        lights = radiomics.table("lights").query("kind == 'light' and colour == 'green'")
        # The test set first: cross-validation also decided whether there is any green.
        yield from (_green(row, model.options.max_error) for row in lights[::-1].itertuples())
    if model.beats_chance:
        scores = radiomics.table("metrics").query("metric == 'auc'").dropna(subset="value")
        yield "The radiomics model's AUC is {}.".format(
            joined(
                f"{row.value:.2f} in {_set(row.set)} ({counted(row.patients, 'patient')}; "
                f"95% interval {row.low:.2f} to {row.high:.2f})"
                for row in scores.itertuples()
            )
        )
    rows = radiomics.predictions
    if len(new := rows[rows["split"] == "new"]):
        yield f"Of {counted(len(new), 'new patient')}, {_tally(new)}."
    if "flipped" in rows:
        yield from _flips(rows, "patient")


def _green(row: Any, limit: float) -> str:
    if not row.patients:
        return f"In {_set(row.set)} no patient was green, so it cannot check that light."
    return (
        f"In {_set(row.set)}, a green radiomics light was wrong for {row.error:.0%} of "
        f"{counted(row.patients, 'patient')} (95% interval {row.low:.0%} to {row.high:.0%})"
        f"{f', above the limit of {limit:.0%}' * (row.error > limit)}."
    )


def _set(name: str) -> str:
    return name if name == CROSS_VALIDATION else f"the {name} set"


def _contours(rows: pd.DataFrame) -> Iterator[str]:
    yield from _flips(rows, "segmented subject")
    yield f"Of the segmented subjects' risks, {_tally(rows)}."


def _flips(rows: pd.DataFrame, noun: str) -> Iterator[str]:
    if len(tried := rows["flipped"].dropna()):
        flipped = _some(int((tried > 0).sum()))
        yield f"Another contour changes the class for {flipped} of {counted(len(tried), noun)}."


def _tally(rows: pd.DataFrame) -> str:
    """Such as "2 are red, 1 amber and none green"."""
    red, amber, green, unlit = (int((rows["light"] == c).sum()) for c in (RED, AMBER, GREEN, ""))
    parts = [f"{_some(red)} {'is' if red < 2 else 'are'} red"]
    parts += [f"{_some(amber)} amber", f"{_some(green)} green"]
    return joined(parts + [f"{unlit:,} not assessed"] * bool(unlit))


def _some(count: int) -> str:
    return f"{count:,}" if count else "none"
