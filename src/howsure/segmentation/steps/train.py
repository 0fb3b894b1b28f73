"""The training job."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from howsure.files import write_json
from howsure.images.nifti import read_grid
from howsure.segmentation.data.subjects import SCHEMES
from howsure.segmentation.data.volumes import read_regions, read_scans
from howsure.segmentation.models.devices import choose_device, prepare_process
from howsure.segmentation.models.network import build
from howsure.segmentation.training import loop
from howsure.segmentation.training.patches import PatchSource
from howsure.segmentation.training.team import single_threads

_READERS = 8  # at most, as each holds a subject


def train(job: dict[str, Any], threads: int) -> None:
    """Write the weights and the training's history. A killed job resumes from its checkpoint.

    The last checkpoint stays, in case the run is killed before it records that this job is done.
    """
    prepare_process(threads)
    work = Path(job["outputs"]["weights"]).with_name("in_progress")
    (work / "subjects").mkdir(parents=True, exist_ok=True)
    try:
        _train(job, work, torch.get_num_threads())
    finally:
        shutil.rmtree(work / "subjects")


def _train(job: dict[str, Any], work: Path, cores: int) -> None:
    model, regions, device = job["model"], job["regions"], choose_device()

    def source(subject: dict[str, Any]) -> PatchSource:
        grid = read_grid(subject["scans"][0], subject["volumes"]).turned(model["orientation"])
        scans = read_scans(subject["scans"], grid, subject["volumes"], subject["channels"])
        truth = read_regions(subject["label"], regions, grid)
        return PatchSource(scans, truth, work / "subjects" / subject["name"])

    with single_threads(min(cores, _READERS)) as pool:
        sources, held_out = (list(pool.map(source, job[part])) for part in ("train", "validation"))
    schedule = loop.Schedule.enough_for(len(sources), max(s.side for s in sources), device)
    schedule = schedule.fitted(job["steps"], model["pad_to"], device)

    def validate(net: torch.nn.Module) -> dict[str, float]:
        scores = loop.validation_dice(net, held_out, model["pad_to"], cores) if held_out else []
        return {f"dice_{name}": score for name, score in zip(regions, scores, strict=False)}

    def tell(step: int) -> None:
        if step % 10 == 0:
            print(f"step {step} of {schedule.steps}")  # the run's progress line reads this

    torch.manual_seed(job["seed"])
    with single_threads(1):  # some ways of drawing the first weights take sums
        net = build(model["factory"], len(model["modalities"]), len(regions), model["arguments"])
    history = loop.train(
        net.to(device),
        sources,
        schedule,
        validate,
        mirror=set(regions) <= set(SCHEMES["brats"]),  # a tumour has no side; a left kidney has
        seed=job["seed"],
        checkpoint=work / f"{job['key']}_{schedule.steps}_{schedule.patch}.pt",
        cores=cores,
        tell=tell,
    )
    net.cpu()._apply(torch.Tensor.contiguous)  # as other tools expect
    loop.save(net.state_dict(), job["outputs"]["weights"])
    about = {**asdict(schedule), "device": device.type, "history": history, "key": job["key"]}
    write_json(job["outputs"]["history"], about)
