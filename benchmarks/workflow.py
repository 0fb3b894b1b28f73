"""What the workflow itself costs, from the command to the files. The scans are tiny and synthetic.

    python benchmarks/workflow.py dry-run [--subjects 1000]
    python benchmarks/workflow.py jobs [--subjects 78] [--case-seconds 0.4]
    python benchmarks/workflow.py figures FOLDER [--configfile FILE]
    python benchmarks/workflow.py start

`jobs` pretends that there is a GPU, on which a case takes --case-seconds: the maps are made on the
CPU, and the worker then sleeps for the rest. It reports how long that device stood idle.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nibabel as nib
import numpy as np
import yaml

HOWSURE = Path(sys.executable).with_name("howsure")
NETWORK = """
import os, time
from torch import nn

def make():
    if "CASE_SECONDS" in os.environ:
        import workflow
        workflow.pretend_gpu(float(os.environ["CASE_SECONDS"]))
    return nn.Sequential(nn.Conv3d(4, 4, 1), nn.Dropout3d(), nn.Conv3d(4, 3, 1))
"""


def lay_out(folder: Path, subjects: int, **changes: Any) -> None:
    """A study with the paper's 14 cases, in which every subject has the same files."""
    import torch

    rng = np.random.default_rng(0)
    columns = ["t1", "t1ce", "t2", "flair", "label"]
    volumes = [*rng.integers(1, 999, (4, 16, 16, 16)), rng.choice([0, 1, 2, 4], (16, 16, 16))]
    for name, voxels in zip(columns, volumes, strict=True):
        nib.save(nib.Nifti1Image(voxels.astype(np.int16), np.eye(4)), folder / f"{name}.nii.gz")
    rows = [["subject", *columns]]
    for subject in (f"s{number:05}" for number in range(subjects)):
        (folder / "data" / subject).mkdir(parents=True)
        rows.append([subject, *(f"data/{subject}/{name}.nii.gz" for name in columns)])
        for name, path in zip(columns, rows[-1][1:], strict=True):
            (folder / path).write_bytes((folder / f"{name}.nii.gz").read_bytes())
    (folder / "subjects.csv").write_text("\n".join(map(",".join, rows)))
    (folder / "network.py").write_text(NETWORK)
    shapes = {"0.weight": (4, 4, 1, 1, 1), "0.bias": 4, "2.weight": (3, 4, 1, 1, 1), "2.bias": 3}
    weights = {name: torch.tensor(rng.normal(size=shape)).float() for name, shape in shapes.items()}
    torch.save(weights, folder / "weights.pt")
    model = {"factory": "network.py:make", "weights": "weights.pt"}
    study = {"data": "subjects.csv", "labels": "brats", "model": model, "samples": 4} | changes
    (folder / "study.yaml").write_text(yaml.safe_dump({"segmentation": study}))


def pretend_gpu(seconds: float) -> None:
    """Called in the worker. Each case now takes so long, and notes when it began and ended."""
    from howsure.segmentation.steps import checked

    def sample(job: dict[str, Any], threads: int, real: Callable = checked.sample) -> Any:
        start = time.time()
        rest = real(job, 1)
        time.sleep(max(0, start + seconds - time.time()))
        with Path("cases.txt").open("a") as file:
            print(job["subject"]["name"], start, time.time(), file=file)
        return rest

    checked._STEPS["sample"] = sample


def timed(label: str, folder: Path, *arguments: str, **environment: str) -> None:
    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, used = time.perf_counter(), cpu()
    done = subprocess.run(
        [HOWSURE, *arguments], cwd=folder, env=os.environ | environment, capture_output=True
    )
    if done.returncode:
        sys.exit(done.stderr.decode()[-3000:])
    print(f"{label}: {time.perf_counter() - start:.2f} s, {cpu() - used:.2f} CPU s", flush=True)


def dry_run(folder: Path, options: argparse.Namespace) -> None:
    subjects = options.subjects or 1000
    lay_out(folder, subjects)
    timed(f"dry run of {subjects:,} subjects", folder, "run", "-n", "--configfile", "study.yaml")


def jobs(folder: Path, options: argparse.Namespace) -> None:
    subjects = options.subjects or 78
    lay_out(folder, subjects)
    # Only Snakemake's process sees this GPU: torch, in the worker, finds none and takes the CPU.
    smi = folder / "nvidia-smi"
    smi.write_text('#!/bin/sh\n[ -n "$CUDA_VISIBLE_DEVICES" ] || echo 99\n')
    smi.chmod(0o755)
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    timed(
        f"{subjects} subjects × 14 cases, to `{options.target}`",
        folder,
        *f"run {options.target} --configfile study.yaml --cores 8 --resources gpu=1".split(),
        PATH=f"{folder}:{os.environ['PATH']}",
        PYTHONPATH=str(Path(__file__).resolve().parent),
        CASE_SECONDS=str(options.case_seconds),
    )
    cases = [line.split() for line in (folder / "cases.txt").read_text().splitlines()]
    gaps = [float(second[1]) - float(first[2]) for first, second in pairwise(cases)]
    changes = sum(first[0] != second[0] for first, second in pairwise(cases))
    print(f"idle between cases: {sum(gaps):.1f} s, median {1000 * statistics.median(gaps):.0f} ms")
    print(f"subjects loaded: {changes + 1}")
    judged = [path.stat().st_mtime for path in folder.glob("results/stability/*/judgement.npz")]
    print(f"judged before sampling ended: {sum(end < float(cases[-1][2]) for end in judged)}")


def figures(folder: Path, options: argparse.Namespace) -> None:
    """Delete and redraw one figure of each kind, in a finished study."""
    drawn = sorted(folder.glob("results/figures/*.png"))
    for path in {path.stem.split("_")[0]: path for path in drawn}.values():
        path.unlink()
        target = str(path.relative_to(folder))
        timed(path.name, folder, "run", target, "--configfile", options.configfile)


def start(folder: Path, options: argparse.Namespace) -> None:
    timed("howsure --help", folder, "--help")
    timed("Snakemake's own start", folder, "run", "--version")


if __name__ == "__main__":
    parts = {"dry-run": dry_run, "jobs": jobs, "figures": figures, "start": start}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", nargs="?", type=Path, help="to keep the study in")
    parser.add_argument("--subjects", type=int)
    parser.add_argument("--case-seconds", type=float, default=0.4)
    parser.add_argument("--target", default="segmentation")
    parser.add_argument("--configfile", default="study.yaml")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        place = (arguments.folder or Path(scratch)).resolve()
        place.mkdir(parents=True, exist_ok=True)
        parts[arguments.part](place, arguments)
