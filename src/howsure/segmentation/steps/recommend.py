"""The recommendation: a few sentences, and a config that can be pasted."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from howsure.files import atomic, read_json
from howsure.segmentation.analysis import holdout, noise, recommendation
from howsure.segmentation.analysis.averages import mean
from howsure.segmentation.analysis.recommendation import Choice, choose, paired_interval
from howsure.segmentation.figures.words import subjects
from howsure.segmentation.steps.long_tables import long_table
from howsure.segmentation.summaries import Summaries
from howsure.tables import write_table

_MOST_CASES = 3
_SAMPLES = (20, 500)  # the fewest and the most that are advised
_BASELINES = ("the entropy of one plain pass", "the distance to the predicted boundary")


def recommend(
    judged: Summaries,
    roles: holdout.Roles,
    sidecars: Sequence[str],
    repeatability: float,
    outputs: Mapping[str, str],
) -> None:
    """`sidecars` are one subject's, for each case. A map's score is its mean AUPRC over regions."""
    abouts = [read_json(path) for path in sidecars]
    names = [about["case"]["name"] for about in abouts]
    dice, spread, likeness = judged["dice"], judged["spread"], judged["likeness"]
    change = dice[..., 1:] - dice[..., :1]
    scores = mean(judged["usefulness"][..., 1], axis=1)

    def chosen_by(subjects: np.ndarray) -> tuple[Choice | None, list[str]]:
        flags = recommendation.disruptions(spread, likeness, change[subjects])
        return choose(scores[subjects], np.array(flags) == ""), flags

    choice, flags = chosen_by(roles.teachers)
    held_out = np.full(len(scores), np.nan)
    for teachers, served in roles.folds():
        if made := chosen_by(teachers)[0]:
            held_out[served] = scores[served, made.measure, made.cases[0]]

    lines = ["Synthetic data: this only shows the method."] if abouts[0]["synthetic"] else []
    config: dict[str, Any] = {}
    if choice is None:
        lines.append(
            "Every case is disruptive, so none is recommended."
            if all(flags)
            else "No case is recommended: that takes labelled subjects with errors to find."
        )
    else:
        picked, measure = choice.cases[:_MOST_CASES], noise.MEASURES[choice.measure]
        r = mean(mean(judged["r_repeat"][roles.teachers][:, :, choice.measure], axis=1))
        taken = np.array([about["samples"] for about in abouts])
        needed = noise.samples_needed(r, taken, repeatability)
        lines += _verdict(choice, names, measure, roles)
        lines += _against_baselines(held_out, mean(judged["baselines"][..., 1], axis=1), roles)
        auprc = mean(scores[roles.teachers])[choice.measure]
        for case in picked:
            cost = "{seconds:.1f} s for a subject's {samples} samples".format(**abouts[case])
            repeats = _repeats(r[case], needed[case], repeatability)
            lines.append(
                f"{names[case]}: AUPRC {auprc[case]:.3f} in the choosing; {cost}; {repeats}."
            )
        wanted = np.where(r == 0, np.inf, np.where(np.isnan(needed), taken, needed))[picked].max()
        enough = int(np.clip(wanted, *_SAMPLES))
        if wanted > enough:
            lines.append(
                f"The config below stops at {enough} samples, short of that repeatability."
            )
        lines.append("The subjects' lights draw on every case, so fewer cases change them.")
        measures = list(dict.fromkeys(["entropy", measure]))
        cases = [abouts[case]["case"] for case in picked]
        config = {"segmentation": {"samples": enough, "measures": measures, "cases": cases}}
    lines += [f"Avoid {name}: it {flag}." for name, flag in zip(names, flags, strict=True) if flag]
    _write_config(outputs["config"], lines, config)

    # As the flags see them: over the subjects, in the worst region.
    table = long_table(
        {"case": names},
        spread=np.median(spread, axis=0).max(0),
        likeness=mean(likeness).min(0),
        dice_change=mean(change[roles.teachers]).min(0),
    )
    table["disruptive"] = flags
    table["recommended"] = [
        "yes" if choice and n in choice.cases[:_MOST_CASES] else "no" for n in range(len(names))
    ]
    write_table(outputs["cases"], table)


def _verdict(choice: Choice, names: list[str], measure: str, roles: holdout.Roles) -> list[str]:
    count = len(set(roles.patients[roles.teachers]))
    best, tied = names[choice.cases[0]], len(choice.cases) - 1
    who = subjects(count, roles.basis)
    if count < recommendation.FEWEST_SUBJECTS:
        return [
            f"Too few subjects to tell the cases apart: {who}, and it takes at least "
            f"{recommendation.FEWEST_SUBJECTS}. The best guess is the {measure} map of {best}."
        ]
    lines = [f"Of the cases, use the {measure} map of {best}: it found errors best on {who}."]
    if tied:
        others = ", ".join(names[case] for case in choice.cases[1:])
        lines.append(f"They are too few to tell it apart from {others}.")
    return lines


def _against_baselines(
    held_out: np.ndarray, baselines: np.ndarray, roles: holdout.Roles
) -> list[str]:
    scored = ~np.isnan(held_out)
    if not scored.any():
        return ["No labelled test subject was left on which to check this choice."]
    how = "" if roles.validation.any() else ", choosing again without each,"
    count = subjects(int(scored.sum()), "test")
    lines = [f"On {count}{how} its AUPRC for wrong voxels is {mean(held_out):.3f}."]
    lows, highs = paired_interval((held_out[:, None] - baselines)[scored])
    for name, score, low, high in zip(
        _BASELINES, mean(baselines[scored]), lows, highs, strict=True
    ):
        verdict = "beats" if low > 0 else "is worse than" if high < 0 else "is not shown to beat"
        lines.append(f"Sampling {verdict} {name}, which is free ({score:.3f}).")
    if (highs < 0).any():
        lines.append("So to find wrong voxels, use the free map and skip the sampling.")
    return lines


def _repeats(r: float, needed: float, target: float) -> str:
    if r == 0:
        return "its map does not repeat under another seed"
    if np.isnan(needed):
        return "its repeatability could not be estimated"
    return f"r_repeat {r:.2f}, and about {needed:.0f} samples reach {target:g}"


def _write_config(path: str, lines: list[str], config: dict[str, Any]) -> None:
    comments = [
        textwrap.fill(line, 100, initial_indent="# ", subsequent_indent="#   ") for line in lines
    ]
    body = yaml.safe_dump(config, sort_keys=False, default_flow_style=None)
    with atomic(Path(path)) as partial:
        partial.write_text("\n".join([*comments, body]), encoding="utf-8")
