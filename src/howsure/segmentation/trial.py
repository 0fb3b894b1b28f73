"""Trying a study on one subject: whether the model fits the data, and what the whole will cost."""

import math
import resource
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from copy import deepcopy
from itertools import chain, zip_longest
from pathlib import Path
from statistics import fmean
from time import monotonic
from typing import Any

import numpy as np
import torch

from howsure.errors import InputError
from howsure.images.nifti import read_grid
from howsure.segmentation import swaps
from howsure.segmentation.data.volumes import read_regions
from howsure.segmentation.maps import SAMPLED
from howsure.segmentation.models.devices import use_device
from howsure.segmentation.sampling import Sampler
from howsure.segmentation.steps.check_model import check_model
from howsure.segmentation.steps.sample import naming, sample, sampler_for
from howsure.segmentation.study import Study
from howsure.segmentation.training import loop
from howsure.segmentation.training.patches import PatchSource


class Trial:
    """The model, loaded and tried on one subject. It writes only into `scratch`."""

    def __init__(self, study: Study, scratch: Path) -> None:
        use_device(study.settings["device"])
        self.study, self.scratch = study, scratch
        self.threads = torch.get_num_threads()
        labelled = (n for n in (*study.sampled, *study.subjects) if study.subjects[n].label)
        self.name = next(labelled, study.tested[0])
        job = {**study.model_check, "subject": study.subject(self.name)}
        check_model({**job, "outputs": {"about": str(scratch / "model.json")}}, self.threads)
        self.sampler = sampler_for(job)
        with naming(f"subject {self.name}, case plain"):
            self.one_pass = self._timed(lambda: self.sampler.plain)
        label = study.subjects[self.name].label
        self.truth = read_regions(label, study.regions, self.sampler.scan.grid) if label else None

    def judge(self, seconds: float) -> Iterator[str]:
        """Lines on the subject's Dice. Raises an InputError if another order is clearly better."""
        if self.truth is None or not self.truth.any():
            yield "This subject has no labelled region, so the model's accuracy is not checked."
            return
        truth, sampler, regions = self.truth, self.sampler, list(self.study.regions)

        def table_for(order: swaps.Order) -> np.ndarray:
            tried = sampler
            if order != tuple(sorted(order)):
                scans = sampler.scan.intensities[list(order)].cpu().numpy()
                tried = Sampler(sampler.model, scans, sampler.scan.grid)
            return swaps.dice_table(truth, (tried.plain > 0.5).cpu().numpy())

        names = self.study.settings["modalities"]
        dice = table_for(tuple(range(len(names)))).diagonal()
        scores = (f"{n} {d:.2f}" for n, d in zip(regions, dice, strict=True) if not np.isnan(d))
        yield f"Dice: {', '.join(scores)}"
        own, deadline = float(np.nanmean(dice)), monotonic() + seconds - self.one_pass
        better, finished = swaps.find_swap(table_for, len(names), lambda: monotonic() < deadline)
        if better:
            advice = _advice(better, names, regions, self.name, own)
            if better.settles(own):
                raise InputError(advice)
            yield f"Note: {advice}. That may be chance, so check the order."
        if not finished:
            yield "Not every order of the modalities was tried; `howsure check --all` does that."
        if own < 0.5:
            yield (
                "That is low, and no order that was tried mends it. Check the model's orientation "
                "and preprocessing, and segmentation.labels."
            )

    def sampling(self, seconds: float) -> tuple[float, float, int]:
        """The seconds and bytes that all subjects' cases will take, and how many cases were timed.

        The first case is run as the workflow runs it. Then, while `seconds` last, a sample of each
        case is timed, one of each kind first. The rest are taken to be like their kind.
        """
        study, folder = self.study, self.scratch / "maps"
        deadline = monotonic() + seconds - self.one_pass
        jobs = {name: study.sampling(self.name, name) for name in study.cases}
        first = next(iter(jobs))
        outputs = {m: str(folder / f"{m}.nii.gz") for m in {*SAMPLED, *study.measures}}
        job = {**jobs[first], "samples": 2, "outputs": outputs | {"samples": str(folder / "s.npz")}}
        whole_job = self._timed(lambda: sample(job, self.threads)())
        size = sum(path.stat().st_size for path in folder.iterdir())

        kinds = defaultdict(list)
        for name, case in study.cases.items():
            kinds[repr([sorted(case), case.get("torchio")])].append(name)
        pace: dict[str, float] = {}
        for name in filter(None, chain(*zip_longest(*kinds.values()))):
            if not pace or monotonic() < deadline:
                pace[name] = self._pace(study.cases[name])
        total = max(0, whole_job - 2 * pace[first]) * len(jobs)
        for names in kinds.values():
            like = fmean([pace[name] for name in names if name in pace] or pace.values())
            total += sum(jobs[name]["samples"] * pace.get(name, like) for name in names)
        subjects = sum(self.sizes(study.sampled))
        return total * subjects, size * len(jobs) * subjects, len(pace)

    def training(self) -> tuple[float, float]:
        """The seconds that training will take, and the bytes that it keeps on disk meanwhile."""
        assert self.truth is not None
        study, device = self.study, self.sampler.model.device
        scans = self.sampler.scan.intensities.cpu().numpy()
        source = PatchSource(scans, self.truth, self.scratch / "patches.npy")
        job = study.training
        schedule = loop.Schedule.enough_for(len(job["train"]), source.side, device)
        schedule = schedule.fitted(job["steps"], job["model"]["pad_to"], device)
        net = deepcopy(self.sampler.model.members[0]).requires_grad_().train()
        steps = loop.steps(
            loop.channels_last(net), [source], schedule, mirror=True, seed=0, cores=self.threads
        )
        with closing(steps):
            paces = [self._timed(lambda: next(steps, None)) for _ in range(min(6, schedule.steps))]
        pace = fmean(paces[2:] or paces)
        validating = loop.CHECKPOINTS * len(job["validation"]) * self.one_pass
        kept = source.path.stat().st_size * (len(job["train"]) + len(job["validation"]))
        return pace * schedule.steps + validating, kept

    def memory(self) -> tuple[float, float]:
        """The peak bytes so far, in main memory and on the GPU, scaled to the largest subject."""
        unit = 1 if sys.platform == "darwin" else 1024
        peak = unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        on_gpu = torch.cuda.max_memory_reserved() if torch.cuda.is_initialized() else 0
        largest = max(1, *self.sizes(self.study.sampled))
        return peak * largest, on_gpu * largest

    def sizes(self, names: list[str]) -> list[float]:
        """Each subject's voxels, as a multiple of the tried subject's."""
        subjects = (self.study.subjects[name] for name in names)
        own = math.prod(self.sampler.scan.grid.shape)
        return [math.prod(read_grid(s.scans[0], s.volumes).shape) / own for s in subjects]

    def _pace(self, case: dict[str, Any]) -> float:
        with naming(f"subject {self.name}, case {case['name']}"):
            return self._timed(lambda: self.sampler.sample(case, 1, self.study.seed, self.name))

    def _timed(self, work: Callable[[], object]) -> float:
        start = monotonic()
        work()
        if self.sampler.model.device.type == "cuda":
            torch.cuda.synchronize()
        return monotonic() - start


def _advice(
    better: swaps.Match, modalities: list[str], regions: list[str], subject: str, own: float
) -> str:
    found = []
    if (inputs := [modalities[index] for index in better.modalities]) != list(modalities):
        found.append(
            f"the modalities look swapped: the model seems to take [{', '.join(inputs)}], "
            f"not [{', '.join(modalities)}] (segmentation.modalities, or the files' names)"
        )
    if (outputs := [regions[index] for index in np.argsort(better.regions)]) != regions:
        found.append(
            f"the regions look swapped: the model seems to give [{', '.join(outputs)}], "
            f"not [{', '.join(regions)}] (segmentation.model.outputs, or segmentation.labels)"
        )
    return (
        f"{'; and '.join(found)}. In that order, subject {subject}'s mean Dice is "
        f"{better.dice:.2f}, not {own:.2f}"
    )
