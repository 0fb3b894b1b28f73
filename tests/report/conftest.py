"""One finished run of both halves, on an asymmetric CT phantom with oblong voxels."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from browser import CHROMIUM, chromium
from cohorts import table
from subjects_on_disk import AFFINE, save

from howsure import settings
from howsure.planning import make_plans
from howsure.radiomics import scans
from howsure.report import plan
from howsure.report.page import write_report

NETWORK = """
from torch import nn

def make():
    return nn.Sequential(nn.Conv3d(1, 16, 1), nn.Dropout3d(), nn.Conv3d(16, 2, 1))
"""
IDS = ["</script><img src=x onerror=alert(1)>", "=1+1", "007", "/home/Ann Lee/secret/p4"]


def lay_out(folder):
    """The lesion lies on the subject's left, at the front. Every path is absolute."""
    x, y, z = np.indices((40, 32, 12))
    ct = np.maximum(0, 400 - 30 * np.sqrt((x - 28) ** 2 + 2 * (y - 10) ** 2 + 6 * (z - 7) ** 2))
    ct[:2] = -1000
    label = np.zeros(ct.shape, np.uint8)
    label[22:33, 6:15, 5:10], label[26:31, 8:12, 6:9] = 1, 2
    rows = []
    for name, orientation in (("007", "LPS"), ("NA", "SRA"), ("unlabelled", "RAI")):
        files = [
            save(folder / f"{name}_{part}.nii", voxels, AFFINE, orientation)
            for part, voxels in (("ct", ct.astype("f4")), ("label", label))
        ]
        rows.append((name, files[0], files[1] if name != "unlabelled" else ""))
    pd.DataFrame(rows, columns=["subject", "ct", "label"]).to_csv(folder / "sheet.csv", index=False)
    (folder / "network.py").write_text(NETWORK)
    for name, shift in (("weights.pt", 0), ("other.pt", 1)):
        weights = {
            "0.weight": torch.ones(16, 1, 1, 1, 1),
            "0.bias": torch.zeros(16),
            "2.weight": torch.ones(2, 16, 1, 1, 1),
            "2.bias": torch.tensor([-9.5, -12.5]) + shift,
        }
        torch.save(weights, folder / name)
    cohort = table(200, separation=2.5).assign(extraction=scans.record(None, None))
    cohort.to_csv(folder / "cohort.csv", index=False)
    masks = [save(folder / f"{n}.nii", (label > n).astype("u1")) for n in (0, 0, 9, 1)]
    new = pd.DataFrame({"id": IDS, "image": rows[0][1], "mask": masks})
    new.to_csv(folder / "new.csv", index=False)
    model = {"factory": f"{folder}/network.py:make", "weights": f"{folder}/weights.pt"}
    return {
        "seed": 5,
        "segmentation": {
            "data": f"{folder}/sheet.csv",
            "modalities": ["ct"],
            "labels": {"lesion": [1, 2], "centre": [2]},
            "model": model | {"preprocess": {"clip": [-200, 400]}, "precision": "float32"},
            "measures": ["entropy", "mutual_information"],
            "samples": 12,
            "cases": [
                {"name": "drop", "dropout": 0.1},
                {"name": "move", "affine": {"degrees": 7, "translation": 2}},
            ],
            "contours": {"model": "results/radiomics/model.json"}
            | {"case": "drop", "region": "lesion", "modality": "ct"},
        },
        "radiomics": {"data": f"{folder}/cohort.csv", "patients": f"{folder}/new.csv"}
        | {"perturbations": 3},
    }


class Run:
    def __init__(self, folder, config):
        self.folder, self.config, self.results = folder, config, folder / "results"
        self.page = self.results / "report.html"

    def howsure(self, *arguments):
        (self.folder / "study.json").write_text(json.dumps(self.config))
        command = [Path(sys.executable).with_name("howsure"), "run", *arguments]
        command += ["--configfile", "study.json"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert not done.returncode, done.stderr[-3000:]
        return done.stdout + done.stderr

    def table(self, name):
        path = self.results / f"{name}.tsv"
        return pd.read_csv(path, sep="\t", keep_default_na=False, na_values=[""], dtype={0: str})

    def change(self, name, **columns):
        self.table(name).assign(**columns).to_csv(
            self.results / f"{name}.tsv", sep="\t", index=False
        )

    def rebuild(self, *changes, figures=False, **stated):
        """The report again, in this process. Gives the findings."""
        config = settings.complete(self.config, *changes)
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.folder)
            plans = make_plans(config, voxels=False)
            shown = plan.figures(config, plans) * figures
        findings = self.results / "findings.txt"
        write_report(plan.outline(config, plans) | stated, shown, self.results, self.page, findings)
        return findings.read_text()


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secret folder")
    run = Run(folder, lay_out(folder))
    run.howsure("report")
    return run


@pytest.fixture
def copy(finished, tmp_path):
    """A copy to change."""
    config = json.loads(json.dumps(finished.config))
    return Run(shutil.copytree(finished.folder, tmp_path / "copy"), config)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH")
    with chromium() as started:
        yield started
