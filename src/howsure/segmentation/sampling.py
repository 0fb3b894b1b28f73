"""Sampling one case of one subject: perturb, predict, undo the geometry, count."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from howsure.errors import InputError
from howsure.images.grids import Grid
from howsure.segmentation.atlas import Atlas
from howsure.segmentation.foreground import Box, crop
from howsure.segmentation.models.devices import explain_out_of_memory
from howsure.segmentation.models.dropout import dropout_sites, dropping
from howsure.segmentation.models.model import Model
from howsure.segmentation.models.precision import use_reproducible_kernels
from howsure.segmentation.moments import Moments
from howsure.segmentation.perturbations import cases
from howsure.segmentation.perturbations.geometry import move_back, view_of
from howsure.segmentation.scans import Scan
from howsure.segmentation.shelf import IN_MEMORY, Shelf
from howsure.segmentation.slabs import VOXELS, for_each, slabs
from howsure.segmentation.traces import Slab, Traces, choose_probes

Reader = Callable[[Box], tuple[Tensor, Tensor | None]]
"""Gives a slab of one sample on the scan's own grid, and which of its voxels were in view."""
_SMALL_SLAB = 2**21


class Sampler:
    """A model with one subject's scans on its device, ready for any number of cases."""

    @explain_out_of_memory()
    def __init__(
        self, model: Model, scans: np.ndarray, grid: Grid, insert_dropout: bool = False
    ) -> None:
        """`scans` are raw intensities (modality, x, y, z), in the model's orientation."""
        intensities = torch.as_tensor(scans, dtype=torch.float32, device=model.device)
        self.model = model
        self.scan = Scan(
            intensities, model.foreground(intensities), grid, VOXELS[model.device.type]
        )
        self.insert_dropout = insert_dropout
        self._cramped = False

    @cached_property
    def _unperturbed(self) -> Any:
        return self.model.prepare(view_of(self.scan))

    @cached_property
    @explain_out_of_memory()
    @use_reproducible_kernels()
    @torch.inference_mode()
    def plain(self) -> Tensor:
        """The probabilities (region, x, y, z) of one pass with no perturbation."""
        return _finite(self.model.predict(self._unperturbed))

    @torch.inference_mode()
    def predictions(
        self, case: cases.Settings, samples: int, seed: int, subject: str
    ) -> Iterator[tuple[Tensor, np.ndarray | None]]:
        """Each sample's probabilities as the network gave them, and the move to undo, if any."""
        for index, rng in enumerate(cases.generators(seed, subject, case["name"], samples)):
            member = index % len(self.model.members) if case.get("ensemble") else 0
            perturbation = cases.draw(case, self.scan.grid, rng)
            with use_reproducible_kernels(), self._dropping(case.get("dropout"), member, rng):
                made = [self.model.predict(self._prepared(perturbation), member)]
            yield made.pop(), perturbation.move  # keeping no reference to it

    @explain_out_of_memory()
    def sample(
        self, case: cases.Settings, samples: int, seed: int, subject: str, masked: int | None = None
    ) -> "Maps":
        """The maps of one case. Each sample's mask of region `masked` is kept too.

        If the GPU runs out of memory, the case starts again in smaller slabs, and then with its
        running statistics on disk. Neither changes the maps.
        """
        while not self._cramped:
            with suppress(torch.OutOfMemoryError):
                return self._sample(case, samples, seed, subject, masked)
            self._cramped = self.scan.slab <= _SMALL_SLAB
            self.scan = replace(self.scan, slab=min(self.scan.slab, _SMALL_SLAB))
            vars(self).pop("_probed", None)
            torch.cuda.empty_cache()
        return self._sample(case, samples, seed, subject, masked)

    @torch.inference_mode()
    def _sample(
        self, case: cases.Settings, samples: int, seed: int, subject: str, masked: int | None
    ) -> "Maps":
        plain, boxes = self.plain, self.slabs
        on_disk = self._cramped or (plain.is_cpu and plain.numel() > IN_MEMORY)
        shelf = Shelf(on_disk, plain[:, *boxes[0]].numel())
        traces = Traces(*self._probed, samples, masked)

        def count(index: int, read: Reader, place: int) -> None:
            part, seen = read(boxes[place])
            moments = shelf[place] if index else Moments(plain[:, *boxes[place]])
            traces.add(index, place, part, seen, moments.add(part, seen))
            if index == samples - 1:
                _finite(moments.mean)
            shelf[place] = moments

        predictions, places = self.predictions(case, samples, seed, subject), range(len(boxes))
        for index in range(samples):  # no name keeps a sample while the next one is made
            for_each(partial(count, index, _reader(*next(predictions))), places, plain.device)
        return Maps(shelf, boxes, plain, traces)

    @property
    def slabs(self) -> list[Box]:
        return slabs(tuple(slice(0, n) for n in self.scan.grid.shape), self.scan.slab)

    @cached_property
    def _probed(self) -> tuple[list[Slab], Tensor]:
        probes = choose_probes(self.plain)
        return [Slab(self.plain, probes, box) for box in self.slabs], probes

    def _prepared(self, perturbation: cases.Perturbation) -> Any:
        if not perturbation:
            return self._unperturbed
        return self.model.prepare(perturbation.apply(self.scan))

    def _dropping(self, p: float | None, member: int, rng: cases.Rng) -> AbstractContextManager:
        if not p:
            return nullcontext()
        net = self.model.members[member]
        sites = dropout_sites(net, self.insert_dropout, self.model.head.channels)
        return dropping(net, sites, p, rng)


class Maps:
    """A case's maps, each put together from its slabs when it is asked for."""

    def __init__(self, shelf: Shelf, slabs: list[Box], like: Tensor, traces: Traces) -> None:
        self.traces = traces
        self._shelf, self._slabs, self._like = shelf, slabs, like

    def __getitem__(self, measure: str) -> Tensor:
        """`mean`, `variance`, `entropy`, `predictive_entropy` or `mutual_information`."""
        return self._joined(measure, self._like)

    @property
    def count(self) -> Tensor:
        """How many samples saw each voxel (x, y, z)."""
        return self._joined("count", self._like[0])

    @explain_out_of_memory()
    @torch.inference_mode()
    def _joined(self, name: str, like: Tensor) -> Tensor:
        whole = torch.empty_like(like, memory_format=torch.contiguous_format)

        def fill(place: int) -> None:
            crop(whole, self._slabs[place]).copy_(getattr(self._shelf[place], name))

        for_each(fill, range(len(self._slabs)), whole.device)
        return whole


def _reader(prediction: Tensor, move: np.ndarray | None) -> Reader:
    if move is None:
        return lambda box: (prediction[:, *box], None)
    return partial(move_back, Atlas(prediction), move)


def _finite(probability: Tensor) -> Tensor:
    if not probability.sum().isfinite():
        raise InputError("the network returned NaN")
    return probability
