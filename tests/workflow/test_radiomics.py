"""The radiomics target, through the commands that users type."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from howsure.radiomics.phantoms import draw_lesion

CONFIG = ["--configfile", "config.json"]


def howsure(folder, *arguments, fails=False):
    command = [Path(sys.executable).with_name("howsure"), *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert bool(done.returncode) == fails, done.stderr
    assert "Traceback" not in done.stderr
    return done


def configure(folder, **radiomics):
    (folder / "config.json").write_text(json.dumps({"radiomics": radiomics}))


def read(source):
    return pd.read_csv(source, sep="\t", dtype={"id": str}, keep_default_na=False, na_values="")


def jobs(folder):
    """How many jobs of each rule a run would start."""
    done = howsure(folder, "run", "radiomics", "--dry-run", *CONFIG)
    found = re.findall(r"^radiomics_(\w+) +(\d+)$", done.stdout + done.stderr, re.MULTILINE)
    return {rule: int(count) for rule, count in found}


def save(path, voxels, shift=0):
    affine = np.diag([1, 1, 1.5, 1])
    affine[0, 3] = shift
    nib.Nifti1Image(voxels, affine).to_filename(path)


def write_scans(folder, ids):
    """Synthetic scans, in a folder whose name would upset a shell or a wildcard."""
    rng, rows = np.random.default_rng(0), []
    (folder / "it's {x} $HOME").mkdir()
    for i, name in enumerate(ids):
        files = [f"it's {{x}} $HOME/{i}_{kind}.nii.gz" for kind in ("image", "mask")]
        for file, voxels in zip(
            files, draw_lesion(rng, *rng.normal(2 * (i % 2), 1, 2)), strict=True
        ):
            save(folder / file, voxels)
        rows.append([name, *files, i % 2])
    return pd.DataFrame(rows, columns=["id", "image", "mask", "outcome"])


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("radiomics")
    rows = write_scans(folder, [*(f"{i:03}" for i in range(12)), "NA", "../{new} $(x)", "empty"])
    save(folder / rows["mask"].iloc[-1], np.zeros((48, 48, 32), np.uint8))
    rows[:13].to_csv(folder / "cohort.csv", index=False)
    rows[13:].drop(columns="outcome").to_csv(folder / "new.csv", index=False)
    configure(folder, data="cohort.csv", patients="new.csv", intensity_range=[-50, 500])
    howsure(folder, "run", "radiomics", *CONFIG)
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_distances_follow_from_the_written_features(finished):
    results = finished / "results/radiomics"
    features = read(results / "features.tsv").set_index("id")[["sphericity", "percentile_90"]]
    outcome = pd.Series(np.arange(13) % 2, features.index)
    test = read(results / "predictions.tsv").query("split == 'test'").set_index("id")
    training = features.drop(test.index)
    scaled = (features - training.mean()) / training.std(ddof=0)
    low, high = (scaled.loc[training.index][outcome[training.index] == c] for c in (0, 1))
    expected = cdist(scaled.loc[test.index], high, "cityblock").min(axis=1)
    assert test["distance_positive"].tolist() == pytest.approx(expected)
    table_1 = read(results / "distances.tsv").set_index(["from", "to"])
    expected = np.percentile(cdist(low, high, "cityblock").min(axis=1), [0, 25, 50, 75, 100])
    assert table_1.loc[(0, 1)].tolist() == pytest.approx(expected)


def test_an_empty_mask_costs_only_that_patient(finished):
    rows = read(finished / "results/radiomics/predictions.tsv").set_index("id")
    assert rows.index[rows["light"].isna()].tolist() == ["empty"]
    assert "the mask is empty" in rows.loc["empty", "reason"]
    assert len(list(finished.glob("results/radiomics/patients/*.html"))) == len(rows) == 5
    assert len(list(finished.glob("results/figures/radiomics_*"))) == 8


@pytest.mark.parametrize("table", ["new.csv", "results/radiomics/new_features.tsv"])
def test_assess_gives_what_the_workflow_gives(finished, table):
    printed = howsure(finished, "assess", "results/radiomics/model.json", table).stdout
    written = (finished / "results/radiomics/predictions.tsv").read_text().splitlines()
    assert printed.splitlines()[:2] == [written[0], written[-2]]
    assert read(io.StringIO(printed))["light"].isna().tolist() == [False, True]


def test_only_what_a_change_affects_is_run_again(copy):
    for path in [*copy.glob("*/*.nii.gz"), copy / "cohort.csv"]:
        os.utime(path)
    assert jobs(copy) == {}
    settings = json.loads((copy / "config.json").read_text())["radiomics"]
    configure(copy, **settings, max_error=0.1)
    assert jobs(copy).keys() == {"model", "predictions", "figure", "pages"}
    configure(copy, **settings)
    shutil.copy2(*(next(copy.glob(f"*/{i}_image.nii.gz")) for i in (0, 13)))
    assert jobs(copy) == {"lesion": 1, "predictions": 1, "figure": 4, "pages": 1}


def test_features_need_no_outcomes_but_a_model_stops_before_any_work(tmp_path):
    write_scans(tmp_path, ["one"]).drop(columns="outcome").to_csv(tmp_path / "one.csv", index=False)
    configure(tmp_path, data="one.csv")
    assert (
        "no column 'outcome'" in howsure(tmp_path, "run", "radiomics", *CONFIG, fails=True).stderr
    )
    assert not list(tmp_path.glob("results/radiomics/*"))
    howsure(tmp_path, "run", "results/radiomics/features.tsv", *CONFIG)
    assert 0.5 < read(tmp_path / "results/radiomics/features.tsv")["sphericity"].item() < 1


def test_a_shifted_mask_is_refused_before_any_work(copy):
    save(next(copy.glob("*/3_mask.nii.gz")), np.ones((48, 48, 32), np.uint8), shift=1)
    message = howsure(copy, "run", "radiomics", *CONFIG, fails=True).stderr
    assert re.search(r"3_mask.nii.gz: is not on the grid of .*3_image.nii.gz", message)


def test_the_demo_plans_a_job_for_each_synthetic_patient(tmp_path):
    configure(tmp_path)
    assert jobs(tmp_path)["lesion"] == 132 + 5


def test_the_sarcoma_cohort_goes_from_images_to_pages(shared, tmp_path):
    sarcoma = shared / "data/sarcoma"
    folder = sarcoma / "dicom/STS_003"
    new = pd.DataFrame({"id": ["dicom"], "image": [folder / "image"], "mask": [folder / "mask"]})
    new.to_csv(tmp_path / "new.csv", index=False)
    configure(tmp_path, data=str(sarcoma / "cohort.csv"), patients="new.csv", contour="GTV_Mass_CT")
    howsure(
        tmp_path,
        "run",
        "results/radiomics/features.tsv",
        "results/radiomics/new_features.tsv",
        "results/radiomics/index.html",
        *CONFIG,
    )
    results = tmp_path / "results/radiomics"
    twin = read(results / "features.tsv").set_index("id").loc["STS_003", "sphericity"]
    assert read(results / "new_features.tsv")["sphericity"].item() == pytest.approx(twin, abs=0.01)
    assert read(results / "predictions.tsv")["light"].tolist() == ["red"] * 5
    assert "has earned no green" in (results / "patients/dicom.html").read_text()
