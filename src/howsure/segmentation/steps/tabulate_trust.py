"""The tables of the test subjects' noise, usefulness and calibration."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from howsure.segmentation.analysis import noise
from howsure.segmentation.analysis.averages import mean
from howsure.segmentation.analysis.recommendation import paired_interval
from howsure.segmentation.analysis.usefulness import BINS, METRICS, calibration_error
from howsure.segmentation.steps.long_tables import Axes, averaged, long_table
from howsure.segmentation.summaries import Summaries
from howsure.tables import write_table

BASELINES = ("predictive_entropy", "boundary_distance")  # both of the case `plain`


def tabulate_trust(
    judged: Summaries,
    regions: Sequence[str],
    samples: Mapping[str, int],
    repeatability: float,
    outputs: Mapping[str, str],
) -> None:
    """`samples` says how many each case took."""
    cases, counts = list(samples), np.array(list(samples.values()))
    kind: Axes = {"region": regions, "measure": noise.MEASURES, "case": cases}
    r = judged["r_repeat"]
    tables = {
        "noise": long_table(
            {"subject": judged.subjects} | kind,
            r_repeat=r,
            samples_needed=noise.samples_needed(r, counts, repeatability),
        ),
        "noise_mean": long_table(
            kind,
            **averaged(r, "r_repeat"),
            samples_needed=noise.samples_needed(mean(r), counts, repeatability),
        ),
        **_usefulness(judged, regions, cases),
    }
    for name in ("noise", "noise_mean"):
        tables[name] = tables[name].astype({"samples_needed": "Int64"})
    for name, path in outputs.items():
        write_table(path, tables[name])


def _usefulness(
    judged: Summaries, regions: Sequence[str], cases: list[str]
) -> dict[str, pd.DataFrame]:
    labelled = ~np.isnan(judged["true_volume"][:, 0])
    subject: Axes = {"subject": np.array(judged.subjects)[labelled].tolist()}
    maps, baselines = judged["usefulness"], judged["baselines"]
    # The better baseline of each region, by its mean AUPRC.
    rival = np.nan_to_num(mean(baselines[..., 1])).argmax(-1)
    rivals = baselines[:, np.arange(len(regions)), rival, 1][..., None, None]

    each, means = [], []
    for measures, names, values in (
        (noise.MEASURES, cases, maps),
        (BASELINES, ["plain"], baselines[:, :, :, None]),
    ):
        kind: Axes = {"region": regions, "measure": measures, "case": names}
        columns = dict(zip(METRICS, np.moveaxis(values, -1, 0), strict=True))
        each.append(long_table(subject | kind, **{m: v[labelled] for m, v in columns.items()}))
        gain = columns["auprc"] - rivals
        low, high = paired_interval(gain, comparison_count=gain[0].size)
        verdict = np.select([low > 0, high < 0], ["better", "worse"], "not shown to differ")
        summary = averaged(columns["qu_brats"], "qu_brats") | averaged(columns["auroc"], "auroc")
        summary |= averaged(columns["auprc"], "auprc")
        summary |= {"auprc_gain": mean(gain), "against_baseline": verdict}
        means.append(long_table(kind, **summary).dropna(subset="qu_brats"))
    means[1]["against_baseline"] = None

    reliability = judged["reliability"][labelled]
    where: Axes = {"region": regions, "case": ["plain", *cases]}
    voxels, expected, true = np.moveaxis(reliability.sum(0), -2, 0)
    with np.errstate(invalid="ignore"):
        pooled = {
            "voxels": voxels.astype(int),
            "probability": expected / voxels,
            "true": true / voxels,
        }
    return {
        "usefulness": pd.concat(each),
        "usefulness_mean": pd.concat(means),
        "calibration": long_table(subject | where, ece=calibration_error(reliability)),
        "reliability": long_table(where | {"bin": range(1, BINS + 1)}, **pooled).dropna(),
    }
