"""A user's own models, through the command that users type."""

import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import torch
from safetensors.torch import save_file
from scipy.special import softmax
from small_models import scratch, write_sheet  # noqa: F401

from howsure.files import read_json, write_json

NETWORK = """
from torch import nn

def make(width):
    return nn.Sequential(nn.Conv3d(1, width, 1), nn.ReLU(), nn.Conv3d(width, 2, 1))
"""
OBLONG = np.array([[0, 0, 3, 9], [-1, 0, 0, -4], [0, 1.5, 0, 1], [0, 0, 0, 1]])


def run(config):
    write_json("config.json", {"segmentation": config})
    command = [Path(sys.executable).with_name("howsure"), "run", "maps", "--cores", "1"]
    return subprocess.run([*command, "--configfile", "config.json"], capture_output=True, text=True)


def bright_is_bone(threshold):
    return {
        "0.weight": torch.ones(4, 1, 1, 1, 1),
        "0.bias": torch.zeros(4),
        "2.weight": torch.tensor([[0.0] * 4, [4.0] * 4]).view(2, 4, 1, 1, 1),
        "2.bias": torch.tensor([0, -16 * threshold]),
    }


def test_an_ensemble_of_ct_networks_without_dropout_layers():
    ct = np.zeros((1, 22, 18, 10), np.float32)
    ct[:, :2], ct[:, 4:9, 10:15, 2:5] = -1000, 800
    write_sheet(ct, ["ct"], OBLONG)
    Path("network.py").write_text(NETWORK)
    save_file(bright_is_bone(0.5), "one.safetensors")
    state = {f"net.{name}": value for name, value in bright_is_bone(0.8).items()}
    torch.save({"state_dict": state, "hyper_parameters": {"data": Path("data")}}, "two.ckpt")
    model = {
        "factory": "network.py:make",
        "arguments": {"width": 4},
        "weights": ["one.safetensors", "two.ckpt"],
        "activation": "softmax",
        "outputs": ["background", "bone"],
        "preprocess": {"clip": [-200, 800]},
        "window": [8, 8, 16],
        "precision": "float32",
    }
    cases = [{"name": "dropout", "dropout": 0.4}]
    config = {"data": "sheet.csv", "modalities": ["ct"], "samples": 6, "cases": cases}

    refused = run({**config, "model": model})
    assert refused.returncode
    assert "insert_dropout" in refused.stderr
    assert not Path("results/maps").exists()

    done = run({**config, "model": {**model, "insert_dropout": True}})
    assert not done.returncode, done.stderr
    mean, variance = (nib.load(f"results/maps/a/ensemble/{m}.nii.gz") for m in ("mean", "variance"))
    scaled = (ct[0].clip(-200, 800) + 200) / 1000
    members = [softmax([0 * scaled, 16 * (scaled - threshold)], 0)[1] for threshold in (0.5, 0.8)]
    np.testing.assert_allclose(mean.affine, OBLONG)
    np.testing.assert_allclose(mean.get_fdata()[..., 0], np.mean(members, 0), atol=1e-4)
    np.testing.assert_allclose(variance.get_fdata()[..., 0], np.var(members, 0), atol=1e-5)
    assert read_json("results/maps/a/ensemble/mean.json")["samples"] == 2
    assert read_json("results/maps/a/dropout/mean.json")["dropout_layers"] == "inserted"
    assert nib.load("results/maps/a/dropout/variance.nii.gz").get_fdata().max() > 0
    about = read_json("results/model/model.json")
    assert (about["regions"], about["dropout_layers"]) == (["bone"], "inserted")
