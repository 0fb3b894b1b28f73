"""Everything that needs a GPU: the CUDA tests, the demo, each case's profile, and a small study.

The tests, the demo and any training run at the same time, and the timed stages then run alone.
Without a SUBJECT, a synthetic one of BraTS's size stands in. Exits with 1 if a stage fails.
"""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from sampling import arguments_for, subject_and_weights

BENCHMARKS = Path(__file__).resolve().parent
STUDY_SUBJECTS = 8


def run_stage(name, command, directory):
    """Print the stage's output when it ends. Returns whether it passed."""
    start = time.perf_counter()
    process = subprocess.run(
        command, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    verdict = "FAILED" if process.returncode else "passed"
    print(
        f"\n== {name}: {verdict} in {time.perf_counter() - start:.0f} s\n{process.stdout}",
        flush=True,
    )
    return process.returncode == 0


def main():
    parser = arguments_for(__doc__)
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("torch finds no GPU")
    start = time.perf_counter()
    tests = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-m", "cuda", "tests/segmentation"]
    demo = [
        Path(sys.executable).with_name("howsure"),
        "run",
        "--cores",
        "8",
        "--resources",
        "gpu=1",
    ]
    with tempfile.TemporaryDirectory() as directory:
        with ThreadPoolExecutor() as pool:
            stages = [
                pool.submit(run_stage, "CUDA tests", tests, BENCHMARKS.parent),
                pool.submit(run_stage, "synthetic demo", demo, directory),
            ]
            subject, weights = subject_and_weights(arguments, Path(directory))
        results = [stage.result() for stage in stages]
        options = [
            subject.label.parent.resolve(),
            "--weights",
            weights,
            "--samples",
            str(arguments.samples),
        ]
        for name, script, *extra_args in (
            ("cases", "gpu_cases.py"),
            ("study", "gpu.py", f"--subjects={STUDY_SUBJECTS}"),
        ):
            command = [sys.executable, BENCHMARKS / script, *options, *extra_args]
            results.append(run_stage(name, command, directory))
    print(f"{sum(results)} of {len(results)} stages passed in {time.perf_counter() - start:.0f} s")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
