"""A study of a few synthetic subjects with a tiny network, and the command that runs it."""

import re
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import pandas as pd
import torch
import yaml

from howsure.segmentation.data import phantoms

HOWSURE = Path(sys.executable).with_name("howsure")
NETWORK = """
from torch import nn

def make():
    return nn.Sequential(nn.Conv3d(4, 8, 1), nn.Dropout3d(), nn.Conv3d(8, 3, 1))
"""
CASES = [
    {"name": "drop", "dropout": 0.2},
    {"name": "move", "affine": {"degrees": 15, "translation": 4}},
    {"name": "bias", "bias_field": {"coefficients": 0.3}},
]
NAMES = [case["name"] for case in CASES]
SUBJECT = "synthetic_01"
TABLE = "results/tables/correlation.tsv"
FIGURE = "results/figures/pca_core_entropy.png"


def weights(threshold=1.4):
    """Bright on FLAIR is the whole tumour, bright on T1ce the core; nothing is ever enhancing."""
    hidden = torch.zeros(8, 4)
    hidden[:4, 3] = hidden[4:, 1] = 1
    return {
        "0.weight": hidden.view(8, 4, 1, 1, 1),
        "0.bias": torch.zeros(8),
        "2.weight": torch.tensor([[1.0] * 4 + [0] * 4, [0] * 4 + [1] * 4, [0] * 8]).view(
            3, 8, 1, 1, 1
        ),
        "2.bias": torch.tensor([-4 * threshold, -4 * threshold, -9]),
    }


def configure(folder, seed=0, **changes):
    model = {"factory": "network.py:make", "weights": "weights.pt"}
    study = {"data": "data", "model": model, "cases": CASES, "samples": 10} | changes
    (folder / "study.yaml").write_text(
        yaml.safe_dump({"seed": seed, "segmentation": study}, sort_keys=False)
    )


def lay_out(folder, subjects):
    phantoms.write_phantoms(phantoms.listing(folder / "data", subjects), 0)
    (folder / "network.py").write_text(NETWORK)
    torch.save(weights(), folder / "weights.pt")
    configure(folder)


def run(folder, *arguments, fails=False, **options):
    command = [HOWSURE, "run", *arguments, "--configfile", "study.yaml"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)
    assert bool(done.returncode) == fails, done.stderr[-3000:]
    return done.stdout + done.stderr


def waiting(folder, *targets, **options):
    """How many jobs of each rule a run would start."""
    counts = dict(re.findall(r"^(\w+) +(\d+)$", run(folder, *targets, "-n", **options), re.M))
    return {rule: int(count) for rule, count in counts.items() if rule not in ("total", "all")}


def table(folder, name, **where):
    frame = pd.read_csv(folder / f"results/tables/{name}.tsv", sep="\t")
    return frame[(frame[list(where)] == pd.Series(where)).all(axis=1)]


def voxels(folder, name):
    return nib.load(folder / f"{name}.nii.gz").get_fdata()
