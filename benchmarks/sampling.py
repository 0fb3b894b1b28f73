"""Time one subject's 14 cases, from the command to the files, against the hand-written loop.

The loop would take most of an hour on 2 cores, so each case is timed at 1 sample and at a few, and
extrapolated. `--baseline-samples 50` runs it in full, in about 16 GB.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import baseline
import nibabel as nib
import numpy as np
import psutil
import yaml

from howsure import settings
from howsure.segmentation.data import phantoms
from howsure.segmentation.data.layouts import read_dataset
from howsure.segmentation.models.devices import choose_device
from howsure.segmentation.models.network import load_weights, unet

DEFAULTS = settings.complete()["segmentation"]


def full_size_phantom(folder, times=(3, 3, 3), margins=((36, 36), (24, 24), (11, 12))):
    """A synthetic subject, by default of BraTS's size."""
    subject = phantoms.listing(folder, 1)[0]
    scans, labels = phantoms.phantom(np.random.default_rng(0), enhancing=True)
    subject.label.parent.mkdir(parents=True)
    for path, small in zip(subject.files, [*scans, labels], strict=True):
        large = np.pad(np.kron(small, np.ones(times, small.dtype)), margins)
        nib.Nifti1Image(large, np.diag([-1.0, -1, 1, 1])).to_filename(path)
    return subject


def run(folder, target, segmentation, *options):
    """The seconds that the command takes, and the gigabytes of its largest process."""
    folder.mkdir(exist_ok=True)
    (folder / "study.yaml").write_text(yaml.safe_dump({"segmentation": segmentation}))
    command = [
        Path(sys.executable).with_name("howsure"),
        "run",
        target,
        "--configfile",
        "study.yaml",
        *options,
    ]
    start, peak = time.perf_counter(), 0
    with (folder / "run.log").open("w") as log:
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=subprocess.STDOUT)
        seen = set()
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                seen.update(process.children(recursive=True))
            seen = {child for child in seen if child.is_running()}
            peak = max([peak, *map(peak_memory, seen)])
            time.sleep(0.2)
    if process.returncode:
        sys.exit((folder / "run.log").read_text()[-3000:])
    return time.perf_counter() - start, peak / 1e9


def peak_memory(process):
    with contextlib.suppress(OSError, IndexError):  # it has ended
        return (
            int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
            * 1024
        )
    return 0


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def write_sheet(path, subject, parts):
    """`parts` names each copy of the subject, and gives its split."""
    rows = [["subject", *DEFAULTS["modalities"], "label", "split"]]
    files = [str(file.resolve()) for file in subject.files]
    rows += [[name, *files, part] for name, part in parts.items()]
    path.write_text("".join("\t".join(row) + "\n" for row in rows))
    return str(path)


def arguments_for(about):
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("subject", type=Path, nargs="?", help="a labelled BraTS subject's folder")
    parser.add_argument("--weights", type=Path, help="of the U-Net; default: train it briefly")
    parser.add_argument("--samples", type=int, default=50)
    return parser


def subject_and_weights(arguments, scratch):
    if arguments.subject:
        subject = read_dataset(arguments.subject, DEFAULTS["modalities"]).subjects[0]
    else:
        subject = full_size_phantom(scratch / "data")
    print(f"{subject.name}, on {choose_device()} with {psutil.cpu_count()} cores", flush=True)
    if arguments.weights:
        return subject, arguments.weights.resolve()
    # An untrained network finds no lesion, which would flatter the histograms.
    sheet = write_sheet(scratch / "train.tsv", subject, {"train": "train", "test": "test"})
    brief = {"data": sheet, "labels": "brats", "training": {"steps": 300}}
    run(scratch / "train", "results/model/weights.pt", brief)
    return subject, scratch / "train/results/model/weights.pt"


def study_of(sheet, subject, weights, samples, copies=1):
    names = dict.fromkeys((f"copy_{number}" for number in range(copies)), "test")
    data = write_sheet(sheet, subject, names)
    return {"data": data, "labels": "brats", "model": {"weights": str(weights)}, "samples": samples}


def scaling(scratch, weights):
    """Ten times the samples, voxels and subjects, of a phantom in the two costliest cases."""
    cases = [case for case in DEFAULTS["cases"] if case["name"] in ("dropout_40", "combined_high")]
    for name, times, samples, copies in (
        ("1.3 million voxels, 20 samples, 1 subject", (2, 2, 2), 20, 1),
        ("10× the samples", (2, 2, 2), 200, 1),
        ("10× the voxels", (4, 4, 5), 20, 1),
        ("10× the subjects", (2, 2, 2), 20, 10),
    ):
        folder = Path(tempfile.mkdtemp(dir=scratch))
        subject = full_size_phantom(folder / "data", times, 0)
        study = study_of(folder / "sheet.tsv", subject, weights, samples, copies)
        seconds, peak = run(folder, "maps", study | {"cases": cases})
        print(f"synthetic, {name}: {seconds:.0f} s, {peak:.2f} GB", flush=True)


def memory(scratch, study):
    """Compare 500 samples with 50, in the case that gives most voxels a histogram."""
    cases = [case for case in DEFAULTS["cases"] if case["name"] == "dropout_40"]
    for samples in (50, 500):
        changes = {"cases": cases, "samples": samples}
        seconds, peak = run(scratch / f"{samples}", "maps", study | changes)
        print(f"dropout_40, {samples} samples: {seconds:.0f} s, {peak:.2f} GB", flush=True)


def howsure(folder, study):
    """Prints each stage's time. Returns the seconds to the maps, and to the report."""
    figure = "results/figures/maps_copy_0_core_entropy.png"
    times = []
    for name, target, options in (
        ("to the maps' files", "maps", []),
        ("on to the tables, figures and report", "all", []),
        ("redrawing the figure of maps", figure, ["--force"]),
        ("aggregating again", "results/stability/copy_0/judgement.npz", ["-R", "summarise"]),
    ):
        seconds, peak = run(folder, target, study, *options)
        print(f"howsure, {name}: {seconds:.1f} s, {peak:.2f} GB at most", flush=True)
        times.append(seconds)
    print(f"howsure's results: {megabytes(folder / 'results'):.0f} MB", flush=True)
    return times[0], times[0] + times[1]


def main():
    parser = arguments_for(__doc__)
    parser.add_argument("--baseline-samples", type=int, default=4)
    parser.add_argument("--memory", action="store_true", help=memory.__doc__)
    parser.add_argument("--scaling", action="store_true", help=scaling.__doc__)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        subject, weights = subject_and_weights(arguments, scratch)
        if arguments.scaling:
            scaling(scratch, weights)
            return
        study = study_of(scratch / "test.tsv", subject, weights, arguments.samples)
        if arguments.memory:
            memory(scratch, study)
            return
        to_maps, to_report = howsure(scratch / "study", study)

        net = unet()
        load_weights(net, weights)
        theirs = 0
        timed = arguments.baseline_samples
        for case, seconds in baseline.seconds_per_case(
            net.to(choose_device()), subject.scans, DEFAULTS["cases"], arguments.samples, timed
        ):
            print(f"  the loop, {case}: {seconds:.0f} s", flush=True)
            theirs += seconds
        print(f"the loop: {theirs:.0f} s, from runs of 1 and {timed} samples a case")
        print(
            f"{theirs / to_maps:.1f}× faster to the maps, {theirs / to_report:.1f}× to the report"
        )


if __name__ == "__main__":
    main()
