"""`howsure check`: what is wrong with a study, and what it will cost, before it is run."""

import math
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import TYPE_CHECKING

from howsure import settings
from howsure.amounts import duration, size
from howsure.planning import make_plans
from howsure.segmentation.study import Study

if TYPE_CHECKING:
    from howsure.radiomics.plan import Plan

# Seconds for reading scans, and for trying other orders of the modalities. Cases are timed last,
# until the whole check has taken _TIMING_ENDS.
_READING, _SWAPPING, _TIMING_ENDS = 5, 12, 35


def check(config: settings.Config, everything: bool = False) -> Iterator[str]:
    """The lines of the report, as they become known. Problems are raised as an InputError."""
    start, extra = monotonic(), math.inf if everything else 0
    plans = make_plans(config, seconds=_READING + extra, whole=True)
    if settings.is_demo(config):
        yield "The config is valid, but sets no data, so a run makes the synthetic demo."
        yield "`howsure init PATH` writes a config for your data; name it with --configfile."
        return
    yield from (f"Note: {note}" for note in plans.notes)
    if plans.radiomics:
        yield from _radiomics(plans.radiomics)
    if plans.segmentation:
        yield from _segmentation(
            plans.segmentation, _SWAPPING + extra, start + _TIMING_ENDS + extra
        )
    yield "No problems found."


def _segmentation(study: Study, swapping: float, deadline: float) -> Iterator[str]:
    parts = Counter(subject.split for subject in study.subjects.values())
    split = ", ".join(f"{parts[p]:,} {p}" for p in ("train", "validation", "test") if parts[p])
    regions = ", ".join(f"{name} {values}" for name, values in study.regions.items())
    yield f"Segmentation: {len(study.subjects):,} subjects ({split})"
    yield f"  Modalities: {', '.join(study.settings['modalities'])}"
    yield f"  Regions: {regions}"

    from howsure.segmentation.trial import Trial  # imports torch

    with TemporaryDirectory(prefix="howsure-") as scratch:
        trial = Trial(study, Path(scratch))
        device = trial.sampler.model.device.type
        where = "one GPU" if device == "cuda" else f"{trial.threads} CPU thread(s)"
        yield f"  The {'untrained ' * study.trains}model runs on subject {trial.name}."
        if not study.trains:
            yield from (f"  {line}" for line in trial.judge(swapping))
        time, disk, timed = trial.sampling(deadline - monotonic())
        training = trial.training() if study.trains else None
        memory, on_gpu = trial.memory()

    counts = f"{len(study.sampled):,} subjects × {len(study.cases)} cases"
    yield f"  Estimates, on {where} as busy as now, without summaries and figures:"
    if training:
        yield f"    training  {duration(training[0])}, with {size(training[1])} of temporary files"
    yield f"    sampling  {duration(time)} for {counts} × {study.settings['samples']} samples"
    if timed < len(study.cases):
        yield f"              from timing {timed} of the cases; `howsure check --all` times each"
    yield f"    memory    {size(memory)}" + f", and {size(on_gpu)} on the GPU" * bool(on_gpu)
    free = shutil.disk_usage(Path()).free
    yield f"    disk      {size(disk)} of maps; {size(free)} is free" + ", too little" * (
        disk > free
    )


def _radiomics(plan: "Plan") -> Iterator[str]:
    from howsure.radiomics.scans import extraction_of

    yield f"Radiomics: {plan.settings['data']} has what a model needs"
    if scans := plan.cohort_scans + plan.new_scans:
        start = monotonic()
        measured = scans[0].measure(extraction_of([plan.record]))
        if isinstance(measured, str):
            yield f"  Note: the first lesion cannot be measured, and will get no light: {measured}"
        else:
            time = duration((monotonic() - start) * len(scans))
            yield f"  Measuring the {len(scans):,} lesions will take about {time} on one core."
