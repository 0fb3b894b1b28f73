"""The sampling jobs. They run in a warm worker, which keeps the last model and scan loaded.

Each returns a function that writes its files, so that a GPU can go on to the next case meanwhile.
"""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from howsure.errors import InputError
from howsure.images.grids import Grid
from howsure.images.nifti import read_grid
from howsure.segmentation.data.volumes import read_scans
from howsure.segmentation.maps import step_for, write_map
from howsure.segmentation.models.devices import (
    choose_device,
    explain_out_of_memory,
    prepare_process,
)
from howsure.segmentation.models.dropout import own_dropout
from howsure.segmentation.models.loading import load_model
from howsure.segmentation.models.model import Model
from howsure.segmentation.samples import write_samples
from howsure.segmentation.sampling import Sampler
from howsure.segmentation.slabs import VOXELS, for_each

Job = dict[str, Any]
Writing = Callable[[], None]
_loaded: dict[str, Sampler] = {}


def predict(job: Job, threads: int) -> Writing:
    """The unperturbed network's probabilities."""
    prepare_process(threads)
    with naming(f"subject {job['subject']['name']}, case plain"):
        sampler = sampler_for(job)
        return _at_once(_writes(job, sampler, {"mean": sampler.plain}, {"case": {"name": "plain"}}))


def sample(job: Job, threads: int) -> Writing:
    """One case's maps for one subject."""
    prepare_process(threads)
    name, case = job["subject"]["name"], job["case"]
    with naming(f"subject {name}, case {case['name']}"):
        sampler = sampler_for(job)
        start = time.perf_counter()
        maps = sampler.sample(case, job["samples"], job["seed"], name, job["masked"])
        seconds = round(time.perf_counter() - start, 2)
    path, traces, grids = job["outputs"].pop("samples"), maps.traces, _grids(job, sampler)
    about = {key: job[key] for key in ("case", "samples", "seed")} | {"seconds": seconds}
    about["voxels_never_in_view"] = int((maps.count == 0).count_nonzero())
    if case.get("dropout"):
        about["dropout_layers"] = "own" if own_dropout(sampler.model.members[0]) else "inserted"
    samples = partial(write_samples, path, traces.arrays, traces.masks, *grids)
    return _at_once([*_writes(job, sampler, maps, about), samples])


def sampler_for(job: Job) -> Sampler:
    settings, subject = job["model"], job["subject"]
    key = json.dumps([settings, subject])
    if key not in _loaded:
        _loaded.clear()  # first, so that two subjects are never in memory at once
        grid = read_grid(subject["scans"][0], subject["volumes"]).turned(settings["orientation"])
        scans = read_scans(subject["scans"], grid, subject["volumes"], subject["channels"])
        model = _model(json.dumps(settings))
        _loaded[key] = Sampler(model, scans, grid, settings["insert_dropout"])
    return _loaded[key]


@contextmanager
def naming(what: str) -> Iterator[None]:
    """Say which subject and case a problem came up in."""
    try:
        yield
    except InputError as error:
        raise InputError(*(f"{what}: {problem}" for problem in error.problems)) from error


@lru_cache(maxsize=1)
def _model(settings: str) -> Model:
    return load_model(json.loads(settings), choose_device())


def _grids(job: Job, sampler: Sampler) -> tuple[Grid, Grid]:
    """The network's, and the subject's own."""
    return sampler.scan.grid, read_grid(job["subject"]["scans"][0], job["subject"]["volumes"])


def _writes(job: Job, sampler: Sampler, maps: Any, about: dict[str, Any]) -> list[Writing]:
    """For each output, what writes `maps[measure]` on the subject's own grid."""
    grid, own = _grids(job, sampler)
    about = {
        "regions": job["model"]["regions"],
        "subject": job["subject"]["name"],
        "synthetic": job["subject"]["synthetic"],
        **about,
        "device": sampler.model.device.type,
        "precision": str(sampler.model.dtype).removeprefix("torch."),
        "versions": {"howsure": job["version"], "torch": torch.__version__},
        "key": job["key"],
    }

    def write(measure: str, steps: np.ndarray, step: float) -> None:
        turned = grid.turn(steps, own.orientation)
        write_map(job["outputs"][measure], turned, step, own, {"measure": measure, **about})

    return [partial(write, measure, *_quantise(maps[measure])) for measure in job["outputs"]]


def _at_once(writes: list[Writing]) -> Writing:
    def write_all() -> None:
        with ThreadPoolExecutor() as pool:  # compressing frees the interpreter for the next file
            for write in [pool.submit(write) for write in writes]:
                write.result()

    return write_all


@explain_out_of_memory()
@torch.inference_mode()
def _quantise(values: Tensor) -> tuple[np.ndarray, float]:
    """(region, x, y, z) as whole steps (x, y, z, region), in NIfTI's Fortran order."""
    step = step_for(float(values.max()))
    steps = torch.empty(len(values), *values.shape[:0:-1], dtype=torch.uint16, device=values.device)

    def fill(part: tuple[int, slice]) -> None:
        region, y = part
        whole = (values[region, :, y] / step).round_().clamp_(min=0).to(torch.uint16)
        steps[region, :, y] = whole.permute(2, 1, 0)

    _, nx, ny, nz = values.shape
    rows = max(1, VOXELS[values.device.type] // (nx * nz))
    parts = product(range(len(values)), (slice(y, y + rows) for y in range(0, ny, rows)))
    for_each(fill, parts, values.device)
    return steps.cpu().numpy().T, step
