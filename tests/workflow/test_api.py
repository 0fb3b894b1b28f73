"""The Python API: the manual's examples run, and give the workflow's numbers."""

import os
import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import cohorts
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from torch import nn

from howsure import api
from howsure.radiomics import phantoms as lesions
from howsure.segmentation.data import phantoms
from howsure.segmentation.models.network import unet

MANUAL = Path(__file__).parents[2] / "docs" / "python.md"
SCANS = phantoms.phantom(np.random.default_rng(0), enhancing=True)[0].astype("f4")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The files that the manual names. The scans are stored in another order than the network's."""
    folder = tmp_path_factory.mktemp("notebook")
    (folder / "data/s1").mkdir(parents=True)
    for name, scan in zip(phantoms.CONTRASTS, SCANS, strict=True):
        image = nib.Nifti1Image(scan, phantoms.AFFINE).as_reoriented([[2, -1], [0, 1], [1, -1]])
        image.to_filename(folder / f"data/s1/s1_{name}.nii.gz")
    torch.manual_seed(0)
    weights = unet().state_dict()
    weights["model.2.conv.weight"] *= 20
    torch.save(weights, folder / "unet.pt")
    cohorts.table(80).to_csv(folder / "cohort.csv", index=False)
    cohorts.table(9, "n", seed=1).to_csv(folder / "new_patients.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def notebook(folder):
    names = {}
    with chdir(folder):
        for example in re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.S):
            exec(example, names)
    assert not (folder / ".snakemake").exists()
    return names


@pytest.fixture(scope="module")
def results(folder, notebook):
    cases = [api.CASES[case] if isinstance(case, str) else case for case in notebook["cases"]]
    study = {"data": "data", "model": {"weights": "unet.pt"}, "samples": 10, "cases": cases}
    config = {
        "segmentation": study,
        "radiomics": {"data": "cohort.csv", "patients": "new_patients.csv"},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(config))
    targets = ["results/tables/correlation.tsv", "results/radiomics/predictions.tsv"]
    command = [Path(sys.executable).with_name("howsure"), "run", *targets]
    subprocess.run([*command, "--configfile", "study.yaml"], cwd=folder, check=True)
    return folder / "results"


@pytest.mark.parametrize("measure", ["mean", "variance", "entropy", "mutual_information"])
def test_the_maps_are_the_workflows(notebook, results, measure):
    stored = nib.load(results / f"maps/s1/dropout_09/{measure}.nii.gz")
    assert stored.get_fdata().max() > 0.01
    found = getattr(notebook["maps"], measure)
    np.testing.assert_allclose(found, stored.get_fdata(), atol=stored.dataobj.slope)
    np.testing.assert_allclose(notebook["maps"].affine, stored.affine)


def test_the_stability_is_the_workflows(notebook, results):
    found = notebook["found"]
    for table, column, ours in (
        ("correlation", "r", found.correlation),
        ("pca", "explained", found.explained),
        ("levels", "level", found.levels),
    ):
        rows = pd.read_table(results / f"tables/{table}.tsv")
        wanted = rows.query("region == 'core' and measure == 'entropy'")[column]
        np.testing.assert_allclose(np.ravel(ours), wanted, atol=1e-4, equal_nan=False)
    iqr = nib.load(results / "stability/s1/entropy_iqr.nii.gz").get_fdata()[..., 1]
    np.testing.assert_allclose(found.iqr, iqr, atol=1e-4)
    drawn = found.figure("correlation").axes[0].images[0].get_array()
    np.testing.assert_array_equal(drawn, found.correlation)
    bars = found.figure("pca").axes[0].patches
    assert [bar.get_height() for bar in bars] == pytest.approx(list(found.explained))
    assert found.figure("levels").axes[0].get_ylim()[1] > found.levels.max()


def test_the_light_is_the_workflows_from_a_file_or_a_frame(folder, notebook, results):
    assert (folder / "model.json").read_text() == (results / "radiomics/model.json").read_text()
    wanted = pd.read_table(results / "radiomics/predictions.tsv").query("split == 'new'")
    light = api.fit_light(cohorts.table(80).set_index("id"))
    for rows in (
        notebook["rows"],
        light.assess(cohorts.table(9, "n", seed=1)),
        api.load_light(folder / "model.json").assess(folder / "new_patients.csv"),
    ):
        assert list(rows["light"]) == list(wanted["light"])
        np.testing.assert_allclose(rows["probability"], wanted["probability"], atol=1e-5)


def test_a_frame_of_images_and_masks_is_measured(tmp_path):
    lesions.write_cohort(tmp_path, 0)
    frame = pd.read_csv(tmp_path / "cohort.csv")
    with chdir(tmp_path):
        light = api.fit_light(frame, split=[1, 0])
    assert len(light.saved.model.values) == len(frame)
    assert 0.3 < light.saved.model.values[:, 0].min() < light.saved.model.values[:, 0].max() < 1


def test_an_ensemble_of_constant_networks_has_their_variance_and_leaves_them_as_they_were():
    nets = [nn.Conv3d(1, 1, 1) for _ in range(2)]
    for net, probability in zip(nets, (0.25, 0.75), strict=True):
        nn.init.zeros_(net.weight)
        nn.init.constant_(net.bias, np.log(probability / (1 - probability)))
    model = api.load_model(nets, modalities=["t1"], labels={"lesion": [1]}, precision="float32")
    maps = api.sample(model, api.Scan(SCANS[:1], np.eye(4)), {"name": "a", "ensemble": True})
    np.testing.assert_allclose(maps.variance, 0.0625, atol=1e-6)
    np.testing.assert_allclose(maps.entropy, np.log(2), atol=1e-6)
    assert all(net.training and net.weight.requires_grad for net in nets)


def test_mistakes_are_named(notebook, tmp_path):
    model, scan, maps = (notebook[name] for name in ("model", "scan", "maps"))
    for name, shape in (("a", (4, 4, 4)), ("b", (4, 4, 5))):
        nib.Nifti1Image(np.ones(shape), np.eye(4)).to_filename(tmp_path / f"{name}.nii")
    sigmoid = api.load_model(nn.Sequential(nn.Conv3d(4, 3, 1), nn.Sigmoid()))
    for mistake, words in (
        (api.load_model, "needs either"),
        (lambda: api.load_model(weights=os.devnull, windw=[8] * 3), "did you mean `window`"),
        (lambda: api.read_scan([tmp_path / "a.nii", tmp_path / "b.nii"]), "not on the grid"),
        (lambda: api.sample(model, scan, "dropout_3"), "no case"),
        (lambda: api.sample(model, scan, {"name": "a", "dropout": 2}), "dropout"),
        (lambda: api.sample(model, api.Scan(SCANS[:2], np.eye(4)), "bias_low"), "t1, t1ce"),
        (lambda: api.sample(model, api.Scan(SCANS - 2000, np.eye(4)), "bias_low"), "like CT"),
        (lambda: api.sample(sigmoid, scan, "dropout_03"), "no dropout layer"),
        (lambda: api.compare([maps, maps], "core"), "two cases"),
        (lambda: api.compare([maps], "liver"), "no region"),
        (lambda: api.fit_light(cohorts.table(80), outcome="dead"), "dead"),
    ):
        with pytest.raises(api.InputError, match=words):
            mistake()
