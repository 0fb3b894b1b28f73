"""Compare howsure's unperturbed prediction with the inference of a model's own tool.

    python benchmarks/own_models.py MODEL SUBJECT...

MODEL is an nnU-Net results folder, or a bundle that saves a mask for each output channel, such as
those of own_models_make.py. SUBJECTs are BraTS folders. Both tools run as whole commands, from
files to files, on one CPU thread. howsure's time includes Snakemake and its checks of the inputs.
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import chdir, suppress
from pathlib import Path
from typing import NamedTuple

import nibabel as nib
import numpy as np
import psutil

from howsure import settings
from howsure.files import read_json, write_json
from howsure.planning import make_plans
from howsure.segmentation.study import Study

BIN = Path(sys.executable).parent
ONE_THREAD = {"OMP_NUM_THREADS": "1", "nnUNet_def_n_proc": "1", "CUDA_VISIBLE_DEVICES": ""}
LIMIT = 14e9  # bytes: a run that takes more has failed, and must not exhaust the machine


class Cost(NamedTuple):
    cpu: float
    wall: float
    memory: float
    """The peak of all the processes together, in GB."""

    def __str__(self) -> str:
        return f"{self.cpu:.1f} CPU s, {self.wall:.1f} s in all, {self.memory:.2f} GB"


def measure(*command: object) -> Cost:
    """Run a command and watch its processes, which include a worker whose parent has gone."""
    start, cpu, memory = time.monotonic(), {}, 0
    with Path("log").open("w") as log:
        first = psutil.Popen(map(str, command), env=os.environ | ONE_THREAD, stdout=log, stderr=log)
    seen = {first}
    while first.poll() is None:
        together = 0
        for process in list(seen):
            with suppress(psutil.Error):
                cpu[process] = sum(process.cpu_times()[:2])
                together += process.memory_info().rss
                seen.update(process.children())
        memory = max(memory, together)
        if together > LIMIT:
            for process in seen:
                with suppress(psutil.Error):
                    process.kill()
            sys.exit(f"stopped, as it took over {LIMIT / 1e9:g} GB")
        time.sleep(0.1)
    if first.returncode:
        sys.exit(Path("log").read_text())
    return Cost(sum(cpu.values()), time.monotonic() - start, memory / 1e9)


def howsure(*targets: str) -> Cost:
    return measure(BIN / "howsure", "run", *targets, "--configfile", "config.json", "--cores", 1)


def by_nnunet(study: Study, folder: Path) -> tuple[Cost, dict[str, list[np.ndarray]]]:
    """The cost, and each subject's mask of each region."""
    Path("in").mkdir()
    for name, subject in study.subjects.items():
        for index, scan in enumerate(subject.scans):
            Path(f"in/{name}_{index:04d}.nii.gz").symlink_to(scan.resolve())
    options = ["-i", "in", "-o", "out", "-f", 0, "-device", "cpu", "-npp", 0, "-nps", 0]
    options += ["--disable_tta"] * (not study.model.settings["mirroring"])
    trainer, plans, configuration = folder.name.split("__")
    options += ["-d", folder.parent.name, "-tr", trainer, "-p", plans, "-c", configuration]
    os.environ["nnUNet_results"] = str(folder.parent.parent)  # noqa: SIM112
    cost = measure(BIN / "nnUNetv2_predict", *options)
    values = list(read_json(folder / "dataset.json")["labels"].values())
    values = values[study.model.settings["activation"] == "sigmoid" :]  # less the background
    regions = [np.hstack([values[c] for c in each]) for each in study.model.settings["sums"]]
    labels = {name: nib.load(f"out/{name}.nii.gz").get_fdata() for name in study.subjects}
    return cost, {name: [np.isin(labels[name], region) for region in regions] for name in labels}


def by_monai(study: Study, folder: Path) -> tuple[Cost, dict[str, list[np.ndarray]]]:
    scans = [[str(scan) for scan in subject.scans] for subject in study.subjects.values()]
    changes = {"bundle_root": str(folder), "output_dir": "out", "datalist": scans}
    write_json("args.json", {"run_id": "evaluating", **changes})
    files = ["--config_file", folder / "configs/inference.json", "--args_file", "args.json"]
    cost = measure(sys.executable, "-m", "monai.bundle", "run", *files)
    masks = {}
    for name in study.subjects:
        channels = nib.load(next(Path("out").glob(f"{name}*/*.nii.gz"))).get_fdata() > 0
        masks[name] = [channels[..., each].any(-1) for each in study.model.settings["sums"]]
    return cost, masks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=lambda path: Path(path).resolve())
    parser.add_argument("subjects", type=lambda path: Path(path).resolve(), nargs="+")
    parser.add_argument("--no-mirroring", action="store_true")
    given = parser.parse_args()
    model = {"folder": str(given.model), "mirroring": not given.no_mirroring}
    if (given.model / "plans.json").exists():
        model["folds"] = [0]
    cases = [{"name": "unused", "flip": {}}]
    config = {"segmentation": {"data": "data", "model": model, "cases": cases}}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        Path("data").mkdir()
        for subject in given.subjects:
            Path("data", subject.name).symlink_to(subject)
        write_json("config.json", config)
        paths = {s.name: f"results/predictions/{s.name}.nii.gz" for s in given.subjects}
        ours = howsure(*paths.values())
        study = make_plans(settings.complete(config)).segmentation
        own = by_nnunet if study.model.settings["kind"] == "nnunet" else by_monai
        theirs, masks = own(study, given.model)
        for name, path in paths.items():
            found = np.moveaxis(nib.load(path).get_fdata(dtype=np.float32) > 0.5, -1, 0)
            for region, a, b in zip(study.regions, found, masks[name], strict=True):
                dice = 2 * (a & b).sum() / (a.sum() + b.sum()) if a.any() or b.any() else 1
                print(f"{name} {region}: Dice {dice:.4f}, {b.sum():,} voxels")
    print(f"howsure: {ours}\nits own tool: {theirs}\nratio: {ours.cpu / theirs.cpu:.2f}")


if __name__ == "__main__":
    main()
