"""Check the trust figures on real subjects, from the results of finished runs.

trust.py seeds RESULTS RESULTS     r_repeat against the correlation between two seeds' maps
trust.py pool OUTPUT RESULTS...    pool the folds of a cross-validation, and judge them as one
    trust.py cost SUBJECT WEIGHTS      the share of sampling time that collecting for them takes
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from howsure import settings
from howsure.files import read_json
from howsure.plotting import save_figure
from howsure.segmentation.analysis.holdout import Roles
from howsure.segmentation.analysis.noise import MEASURES, binary_entropy
from howsure.segmentation.maps import MapFile
from howsure.segmentation.steps.draw_trust import review_figure, trust_figure
from howsure.segmentation.steps.recommend import recommend
from howsure.segmentation.steps.review import review
from howsure.segmentation.steps.tabulate_trust import tabulate_trust
from howsure.segmentation.summaries import Summaries

DEFAULTS = settings.complete()["segmentation"]
TRUST = DEFAULTS["trust"]


def seeds(first, second):
    """The first run's estimates, for the subjects that both runs have."""
    rows = []
    for judgement in sorted(first.glob("stability/*/judgement.npz")):
        subject, median = judgement.parent.name, judgement.with_name("entropy_median.nii.gz")
        if not (second / "maps" / subject).exists():
            continue
        masks = [np.flatnonzero(steps) for steps in MapFile(median).steps()]
        estimates = Summaries([judgement])["r_repeat"][0]
        for c, case in enumerate(read_json(judgement.with_name("entropy_median.json"))["cases"]):
            for m, measure in enumerate(MEASURES):
                maps = (
                    inside(run / "maps" / subject / case, measure, masks) for run in (first, second)
                )
                for region, pair in enumerate(zip(*maps, strict=True)):
                    rows.append((measure, case, estimates[region, m, c], np.corrcoef(pair)[0, 1]))
    table = pd.DataFrame(rows, columns=["measure", "case", "estimate", "true"]).dropna()
    table["bias"] = table["estimate"] - table["true"]
    table["absolute_error"] = table["bias"].abs()
    for column in ("measure", "case"):
        groups = table.groupby(column, sort=False)
        print(groups[["true", "bias", "absolute_error"]].mean().assign(maps=groups.size()).round(3))
    print(table[["true", "bias", "absolute_error"]].mean().round(3))


def inside(folder, measure, masks):
    derived = measure == "predictive_entropy"
    file = MapFile(folder / f"{'mean' if derived else measure}.nii.gz")
    values = [steps[mask] * file.step for steps, mask in zip(file.steps(), masks, strict=True)]
    return list(map(binary_entropy, values)) if derived else values


def pool(output, runs):
    """Each subject was sampled by a network that had not seen it, and is judged by the others."""
    folders = [
        path.parent for run in runs for path in sorted(run.glob("stability/*/judgement.npz"))
    ]
    judged = Summaries([f / name for f in folders for name in ("summary.npz", "judgement.npz")])
    about = read_json(folders[0] / "entropy_median.json")
    regions, cases = about["regions"], about["cases"]
    sidecars = [runs[0] / "maps" / judged.subjects[0] / case / "mean.json" for case in cases]
    roles = Roles.of([(False, True, subject) for subject in judged.subjects])

    def tables(*names):
        return {name: output / f"{name}.tsv" for name in names}

    samples = {case: read_json(path)["samples"] for case, path in zip(cases, sidecars, strict=True)}
    target = TRUST["repeatability"]
    tabulate_trust(judged, regions, samples, target, tables("usefulness_mean", "calibration"))
    advice = output / "recommendation.yaml"
    recommend(judged, roles, sidecars, target, tables("cases") | {"config": advice})
    review(judged, roles, regions, TRUST | {"unseen": True}, tables("subjects", "lights"))
    figures = {"review": review_figure(output / "subjects.tsv", regions, TRUST["good_dice"])}
    for region in regions:
        figures[f"usefulness_{region}"] = trust_figure(
            "usefulness", judged, dict.fromkeys(cases, "other"), regions, region, target
        )
    for name, figure in figures.items():
        save_figure(figure, [output / f"{name}.png"], synthetic=about["synthetic"])

    print(advice.read_text())
    for region, rows in pd.read_csv(output / "subjects.tsv", sep="\t").groupby("region"):
        ranks = {
            c: spearmanr(rows[c], rows["dice"])[0]
            for c in ("expected_dice", "agreement", "sample_dice")
        }
        held = rows["true_volume_ml"].between(rows["volume_low"], rows["volume_high"])
        print(
            f"{region}: Dice {rows['dice'].mean():.2f}; Spearman with it:",
            ", ".join(f"{name} {value:.2f}" for name, value in ranks.items()),
            f"; mean error {(rows['expected_dice'] - rows['dice']).abs().mean():.2f}",
            f"; {held.sum()} of {len(rows)} volumes in their interval",
            rows["light"].value_counts().to_dict(),
        )


def cost(folder, weights):
    import torch

    from howsure.images.nifti import read_grid
    from howsure.segmentation import moments, traces
    from howsure.segmentation.data.layouts import read_dataset
    from howsure.segmentation.data.volumes import read_scans
    from howsure.segmentation.models import devices, model, network, subpixel
    from howsure.segmentation.sampling import Sampler

    spent = []

    def timed(function):
        def call(*arguments):
            start = time.thread_time()
            result = function(*arguments)
            spent.append(time.thread_time() - start)
            return result

        return call

    moments._add_binary_entropy = timed(moments._add_binary_entropy)
    traces.Traces.add = timed(traces.Traces.add)
    devices.prepare_process(1)
    paths = read_dataset(folder, DEFAULTS["modalities"]).subjects[0].scans
    net, grid = network.unet(), read_grid(paths[0])
    network.load_weights(net, weights)
    subpixel.use_subpixel(net)
    dtype = devices.fast_dtype(torch.device("cpu"))
    sampler = Sampler(
        model.Network([net], model.Head.one_for_each(3), dtype), read_scans(paths, grid), grid
    )
    sampler.sample(DEFAULTS["cases"][0], 2, 0, "warm-up")
    spent.clear()
    start = time.perf_counter()
    for case in DEFAULTS["cases"]:
        sampler.sample(case, 6, 0, folder.name)
    print(f"{sum(spent) / (time.perf_counter() - start - sum(spent)):.1%} more time, on the CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("check", choices=["seeds", "pool", "cost"])
    parser.add_argument("folders", type=Path, nargs="+")
    given = parser.parse_args()
    if given.check == "seeds":
        seeds(*given.folders)
    elif given.check == "cost":
        cost(*given.folders)
    else:
        pool(given.folders[0], given.folders[1:])
