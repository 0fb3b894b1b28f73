import hashlib
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pandas as pd
from PIL import Image

from howsure import settings
from howsure.planning import make_plans
from howsure.report.page import write_report
from howsure.report.plan import outline


def test_the_demo_trains_samples_and_marks_every_figure_as_synthetic(tmp_path):
    """A shortened demo: `make run` takes more steps, samples, subjects and figures."""
    config = (
        "segmentation: {training: {steps: 150}, samples: 4, split: [14, 1, 1], measures: [entropy]}"
    )
    (tmp_path / "short.yaml").write_text(config)
    command = [
        Path(sys.executable).with_name("howsure"),
        "run",
        "segmentation",
        "--configfile",
        "short.yaml",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]

    dice = pd.read_csv(tmp_path / "results/tables/dice.tsv", sep="\t").set_index(["region", "case"])
    assert len(dice) == 3 * 15
    assert dice.loc[("whole", "plain"), "dice"] > 0.6
    figures = list(tmp_path.glob("results/figures/*.png"))
    assert {path.stem.split("_")[0] for path in figures} >= {
        "maps",
        "correlation",
        "levels",
        "pca",
        "training",
    }
    for path in figures:
        with Image.open(path) as image:
            assert "synthetic" in image.text["Description"], path
    again = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "Nothing to be done" in again.stdout + again.stderr

    with chdir(tmp_path):
        short = settings.load(["short.yaml"], ["report={images: false}"])
        stated = outline(short, make_plans(short, voxels=False)) | {"radiomics": None}
    write_report(stated, [], tmp_path / "results", tmp_path / "page.html", tmp_path / "found.txt")
    page, weights = (tmp_path / "page.html").read_text(), tmp_path / "results/model/weights.pt"
    assert "synthetic data, not patients" in (tmp_path / "found.txt").read_text().splitlines()[0]
    assert "<title>howsure report (synthetic demo)" in page
    assert "trained on 14 subjects for 150 steps" in page
    assert hashlib.sha256(weights.read_bytes()).hexdigest() in page

    # A real study in the same folder finds none of the demo's results beside its own.
    (tmp_path / "short.yaml").write_text("segmentation: {data: results/synthetic/segmentation}")
    command[2] = "results/tables/split.tsv"
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    assert {path.name for path in tmp_path.glob("results/[!.]*")} == {"synthetic", "tables", "logs"}
    assert (tmp_path / "results/synthetic/demo_results/model/weights.pt").exists()
