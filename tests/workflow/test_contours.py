"""From contour to risk by both routes, through the commands that users type."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import torch
from cohorts import table
from scipy.special import expit

from howsure.radiomics import scans
from howsure.radiomics.phantoms import draw_lesion
from howsure.segmentation.samples import read_masks

NETWORK = """
from torch import nn

def make():
    return nn.Sequential(nn.Conv3d(2, 8, 1), nn.Dropout3d(), nn.Conv3d(8, 3, 1))
"""
TARGETS = "contours", "results/radiomics/predictions.tsv", "results/radiomics/contours/samples.tsv"
SWAPPED = np.array([[0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 1.5, 0], [0, 0, 0, 1]])


def howsure(*arguments):
    done = subprocess.run(
        [Path(sys.executable).with_name("howsure"), *arguments], capture_output=True, text=True
    )
    assert not done.returncode, done.stderr
    return done


def read(source):
    return pd.read_csv(source, sep="\t").set_index("id")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """One run. The core is a cone of t2, so that dropout moves its edge; features are of t1ce."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("contours"))
        image, mask = draw_lesion(np.random.default_rng(0), 0, 0)
        cone = 40 - np.linalg.norm(np.indices(image.shape).T - (22, 26, 15), axis=-1).T
        for name, voxels in {"t2": cone.astype("f4"), "t1ce": image, "mask": mask}.items():
            nib.Nifti1Image(voxels, SWAPPED).to_filename(f"{name}.nii")
        Path("sheet.csv").write_text("subject,t2,t1ce\na,t2.nii,t1ce.nii\n")
        Path("new.csv").write_text("id,image,mask\nfixed,t1ce.nii,mask.nii\n")
        table().assign(extraction=scans.record(None, None)).to_csv("cohort.csv", index=False)
        Path("network.py").write_text(NETWORK)
        weights = {
            "0.weight": torch.tensor([[1.0, 0]] * 8).view(8, 2, 1, 1, 1),
            "0.bias": torch.full([8], -28.0),
            "2.weight": torch.ones(3, 8, 1, 1, 1),
            "2.bias": torch.tensor([0, -24.0, -999]),
        }
        torch.save(weights, "weights.pt")
        model = {"factory": "network.py:make", "weights": "weights.pt", "preprocess": "none"}
        segmentation = {
            "data": "sheet.csv",
            "modalities": ["t2", "t1ce"],
            "model": model,
            "samples": 6,
            "cases": [{"name": "drop", "dropout": 0.3}],
            "contours": {"model": "results/radiomics/model.json", "case": "drop"},
        }
        radiomics = {"data": "cohort.csv", "patients": "new.csv", "perturbations": 4}
        config = {"seed": 3, "segmentation": segmentation, "radiomics": radiomics}
        Path("config.json").write_text(json.dumps(config))
        howsure("run", *TARGETS, "--cores", "1", "--configfile", "config.json")
        yield image


def test_sampled_contours_give_the_features_and_risks_that_numpy_does(finished):
    plain = nib.load("results/predictions/a.nii.gz").get_fdata()[..., 1] > 0.5
    masks = [plain, *read_masks("results/maps/a/drop/samples.npz", plain.shape)]
    samples = read("results/contours/samples.tsv")
    assert samples["voxel_volume"].nunique() > 2
    assert samples["voxel_volume"].tolist() == pytest.approx([1.5 * m.sum() for m in masks])
    expected = [np.percentile(finished[mask], 90) for mask in masks]
    assert samples["percentile_90"].tolist() == pytest.approx(expected)

    risk = json.loads(Path("results/radiomics/model.json").read_text())["risk"]
    scaled = (samples[["sphericity", "percentile_90"]].to_numpy() - risk["mean"]) / risk["sd"]
    own, *others = expit(scaled @ risk["coefficients"] + risk["intercept"])
    row = read("results/contours/predictions.tsv").loc["a"]
    found = row[["probability", "risk_low", "risk_high"]].tolist()
    assert found == pytest.approx([own, *np.percentile(others, [2.5, 97.5])])
    flips = (np.array(others) >= risk["threshold"]) != (own >= risk["threshold"])
    assert row["flipped"] == pytest.approx(flips.mean())
    assert "6 other contours" in Path("results/contours/patients/a.html").read_text()


@pytest.mark.usefixtures("finished")
def test_assess_perturbs_a_fixed_mask_as_the_workflow_did():
    command = "assess", "results/radiomics/model.json", "new.csv"
    written = Path("results/radiomics/predictions.tsv").read_text().splitlines()
    printed = howsure(*command).stdout
    assert printed.splitlines() == [written[0], written[-1]]
    assert read(io.StringIO(printed))["contours"].item() == 4
    assert read("results/radiomics/contours/samples.tsv")["contour"].tolist() == [0, 1, 2, 3, 4]
    assert "flipped" not in howsure(*command, "--perturbations", "0").stdout


@pytest.mark.usefixtures("finished")
def test_another_modality_or_shift_measures_again_but_samples_nothing():
    changes = "segmentation={contours: {modality: t2}}", "radiomics={perturbation_mm: 2}"
    done = howsure("run", *TARGETS, "-n", "--configfile", "config.json", "--config", *changes)
    rules = set(re.findall(r"^(\w+) +\d+$", done.stdout + done.stderr, re.MULTILINE))
    assert {"contour_subject", "contours", "radiomics_outlines", "radiomics_predictions"} <= rules
    assert not rules & {"sample", "predict", "radiomics_lesion"}
