"""The memory and run time that each kind of job asks a cluster for, from the size of its input.

They are two to four times the memory, and several times the time, that docs/speed.md and
docs/models.md report. Snakemake adds up the run times of a group's jobs.
"""

import math
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from howsure.errors import InputError
from howsure.images.nifti import read_grid
from howsure.segmentation.data import phantoms

if TYPE_CHECKING:
    from howsure.segmentation.study import Study

_LOADING = 180  # seconds to import torch and start CUDA, from a busy shared file system


class Need(NamedTuple):
    """Beyond what starting Python takes."""

    megabytes: float = 0
    seconds: float = 0


def resources(need: Callable[[Any], Need]) -> dict[str, Callable[..., int]]:
    """A rule's resources, from a function of its wildcards. Each retry asks for more."""

    def mem_mb(wildcards: Any, attempt: int) -> int:
        return math.ceil(1000 + need(wildcards).megabytes) << (attempt - 1)

    def runtime(wildcards: Any, attempt: int) -> int:
        return math.ceil(1.5 + need(wildcards).seconds / 60) * int(3 ** (attempt - 1))

    return {"mem_mb": mem_mb, "runtime": runtime}


def lesion(image: str, contours: int = 1) -> Need:
    """Measuring so many contours in one scan, which may be compressed."""
    size = _megabytes(image)
    return Need(1000 + 20 * size, contours * (5 + size / 10))


def cohort(tables: Iterable[str | None], scans: int, pages: int = 0) -> Need:
    """A job that reads all patients, from tables or from measured scans."""
    size = sum(map(_megabytes, filter(None, tables)))
    return Need(500 + 40 * size + scans / 10, 60 + 20 * size + scans / 10 + pages)


def _megabytes(name: str) -> float:
    """Of a file, or of a folder of DICOM files. The demo's are not written yet."""
    files = Path(name).rglob("*") if Path(name).is_dir() else [Path(name)]
    return sum(file.stat().st_size for file in files if file.is_file()) / 1e6


class StudyNeeds:
    """Each method is for the rules of one kind, and takes a job's wildcards."""

    def __init__(self, study: "Study", on_gpu: Callable[[], bool]) -> None:
        self._study, self._on_gpu = study, on_gpu
        self._voxels = cache(self._read_voxels)
        self._regions, self._cases = len(study.regions), len(study.cases)
        model = study.model.settings
        self._modalities = len(model["modalities"])
        # Users' own networks are mostly far larger than ours.
        self._weight = 20 if model["factory"] or model["kind"] != "network" else 1
        self._members = max(1, len(study.model.checksums))

    def sampling(self, wildcards: Any) -> Need:
        """Without a case, it is the plain prediction, and without a subject, the model's trial."""
        voxels = self._voxels(wildcards.get("subject", self._study.tested[0]))
        case = wildcards.get("case")
        passes = self._study.samples(case) if case else 2 * self._members
        memory = 2500 + voxels * (100 + 20 * self._modalities + 50 * self._regions)
        each = self._weight * (0.005 if self._on_gpu() else 0.3)
        return Need(memory, voxels * (1 + passes * each) + (0 if case else _LOADING))

    def training(self, wildcards: Any) -> Need:
        subjects = [s.name for s in self._study.subjects.values() if s.split != "test"]
        voxels = list(map(self._voxels, subjects))
        steps = self._study.settings["training"]["steps"] or min(7000 + 200 * len(voxels), 30_000)
        memory = 5000 + max(voxels) * (100 + 20 * self._modalities)
        return Need(memory, _LOADING + 2 * sum(voxels) + steps * (0.2 if self._on_gpu() else 1))

    def subject(self, wildcards: Any) -> Need:
        """Reading one subject's maps of every case."""
        voxels = self._voxels(wildcards.subject)
        memory = voxels * (100 + 8 * self._cases + 20 * self._regions)
        return Need(memory, voxels * self._cases * self._regions / 5)

    def contours(self, wildcards: Any) -> Need:
        voxels = self._voxels(wildcards.subject)
        return Need(200 * voxels, voxels * self._study.settings["samples"] / 2)

    def export(self, wildcards: Any) -> Need:
        voxels = list(map(self._voxels, self._study.tested))
        return Need(40 * self._regions * max(voxels), self._regions * sum(voxels) / 3)

    def whole(self, wildcards: Any) -> Need:
        """Reading every subject's numbers. The largest table has a row for each pair of cases."""
        rows = len(self._study.sampled) * self._regions * self._cases**2
        return Need(rows / 500, rows / 2000)

    def _read_voxels(self, name: str) -> float:
        """In millions."""
        subject = self._study.subjects[name]
        if self._study.synthetic:  # not written yet
            return math.prod(phantoms.SHAPE) / 1e6
        try:
            return math.prod(read_grid(subject.scans[0], subject.volumes).shape) / 1e6
        except InputError:  # the plan reports it
            return 0
