"""Profile each of the paper's cases on a GPU, and compare its maps with the CPU's and a repeat's.

Exits with 1 if a map is outside its tolerance, or if one seed gives two different maps.
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from sampling import arguments_for, subject_and_weights
from torch.profiler import ProfilerActivity, profile

from howsure import api
from howsure.images.grids import Grid
from howsure.segmentation.sampling import Sampler

MEASURES = ("mean", "variance", "entropy", "mutual_information")
PROFILED_SAMPLES = COMPARED_SAMPLES = 6


class Agreement(NamedTuple):
    mean_error: float
    """The largest absolute difference between the two mean maps."""
    variance_r: float
    entropy_r: float

    def is_within(self, tolerance):
        return (
            self.mean_error <= tolerance.mean_error
            and self.variance_r >= tolerance.variance_r
            and self.entropy_r >= tolerance.entropy_r
        )


# For each `model.precision` on CUDA, against float32 on the CPU.
TOLERANCES = {"float32": Agreement(0.001, 0.9999, 0.999), "auto": Agreement(0.02, 0.999, 0.95)}


def compare_maps(actual, expected):
    def correlate(measure):
        is_nonzero = (actual[measure] > 0) | (expected[measure] > 0)
        pair = [maps[measure][is_nonzero] for maps in (actual, expected)]
        if np.array_equal(*pair):
            return 1.0
        # Zeros count too, but need not be copied: most of a map is 0.
        count, (a, b) = is_nonzero.size, np.array(pair, float)
        variances = [values @ values - values.sum() ** 2 / count for values in (a, b)]
        return float((a @ b - a.sum() * b.sum() / count) / np.sqrt(np.prod(variances)))

    mean_error = float(np.abs(actual["mean"] - expected["mean"]).max())
    return Agreement(mean_error, correlate("variance"), correlate("entropy"))


def make_sampler(scan, weights, device, precision):
    model = api.load_model(weights=str(weights), device=device, precision=precision)
    grid = Grid(scan.intensities.shape[1:], scan.affine)
    return Sampler(model.network, scan.intensities, grid)


def profile_case(sampler, case, sample_count):
    """Milliseconds a sample in all and in kernels, and the operator that takes the most."""
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
        sampler.sample(case, PROFILED_SAMPLES, 0, "profile")
    operators = [event for event in profiler.key_averages() if event.key.startswith("aten::")]
    kernel_ms = sum(event.self_device_time_total for event in operators) / 1000 / PROFILED_SAMPLES
    slowest = max(operators, key=lambda event: event.self_device_time_total)
    start = time.perf_counter()
    sampler.sample(case, sample_count, 0, "profile")
    torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start) / sample_count, kernel_ms, slowest.key


def check_cases(subject, weights, sample_count):
    """Print both tables. Returns whether every case is within its tolerance and repeats."""
    scan = api.read_scan(subject.scans)
    reference = make_sampler(scan, weights, "cpu", "float32")
    samplers = {name: make_sampler(scan, weights, "cuda", name) for name in TOLERANCES}
    samplers["auto"].sample(api.CASES["combined_low"], 2, 0, "warm-up")
    print(f"{'case':14} ms a sample  in kernels  slowest operator")
    for name, case in api.CASES.items():
        wall_ms, kernel_ms, operator = profile_case(samplers["auto"], case, sample_count)
        print(f"{name:14} {wall_ms:11.1f} {kernel_ms:11.1f}  {operator}", flush=True)

    def sample_maps(sampler, case):
        maps = sampler.sample(case, COMPARED_SAMPLES, 0, "comparison")
        return {measure: maps[measure].cpu().numpy() for measure in MEASURES}

    has_passed = True
    print(f"{'case':14} precision  mean's error  variance's r  entropy's r  repeats")
    for name, case in api.CASES.items():
        expected = sample_maps(reference, case)
        for precision, sampler in samplers.items():
            actual, repeated = sample_maps(sampler, case), sample_maps(sampler, case)
            repeats = all(np.array_equal(actual[key], repeated[key]) for key in MEASURES)
            agreement = compare_maps(actual, expected)
            is_within = agreement.is_within(TOLERANCES[precision])
            has_passed &= repeats and is_within
            numbers = " ".join(f"{value:13.6f}" for value in agreement)
            verdict = "" if is_within else "  OUTSIDE THE TOLERANCE"
            print(f"{name:14} {precision:9}{numbers}  {repeats}{verdict}", flush=True)
    return has_passed


def main():
    arguments = arguments_for(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as directory:
        subject, weights = subject_and_weights(arguments, Path(directory))
        sys.exit(0 if check_cases(subject, weights, arguments.samples) else 1)


if __name__ == "__main__":
    main()
