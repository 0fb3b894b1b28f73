"""What is kept of each single sample: too little to cost time, enough to judge the maps by."""

import numpy as np
import torch
from torch import Tensor

from howsure.segmentation.foreground import Box
from howsure.segmentation.samples import LEVELS, MISSING

PROBES = 2**14  # voxels for each region
PROBED_SAMPLES = 100


def choose_probes(plain: Tensor) -> Tensor:
    """Voxels in and around each predicted region, as flat indices (region, probe).

    They are a random part of the likeliest voxels, of which there are six times as many as have
    a probability of 0.1. That covers the voxels at which most cases are uncertain.
    """
    chosen = []
    step = -(-plain[0].numel() // 2**24)  # a large scan is thinned, as topk takes 24 bytes a voxel
    for region in plain.flatten(1)[:, ::step]:
        wanted = min(max(6 * int((region >= 0.1).count_nonzero()), PROBES), len(region))
        likeliest = region.topk(wanted, sorted=False).indices.sort().values
        picks = np.sort(np.random.default_rng(0).permutation(wanted)[:PROBES])
        chosen.append(step * likeliest[torch.from_numpy(picks).to(plain.device)])
    return torch.stack(chosen)


class Traces:
    """Each sample's volumes, overlaps with the plain prediction, and values at the probes.

    Slabs are kept apart until the end, so that several threads can add to them.
    """

    def __init__(
        self, slabs: list["Slab"], probes: Tensor, samples: int, masked: int | None
    ) -> None:
        """Each sample's mask of region `masked` is kept too."""
        self._slabs, self._probes, self._masked = slabs, probes, masked
        self._tallies = probes.new_zeros(len(slabs), samples, 2, len(probes))
        self._values = probes.new_zeros(
            min(samples, PROBED_SAMPLES), *probes.shape, dtype=torch.uint8
        )
        self._masks: list[dict[int, Tensor]] = [{} for _ in range(samples * (masked is not None))]

    def add(
        self,
        sample: int,
        place: int,
        probability: Tensor,
        seen: Tensor | None,
        likely: tuple[Tensor, Tensor],
    ) -> None:
        """Add slab number `place`. `likely` is what `Moments.add` returned for it.

        Where the sample did not see a voxel, its mask there is the plain prediction's.
        """
        slab, size = self._slabs[place], probability[0].numel()
        if sample < len(self._values) and len(slab.probed[0]):
            values = (probability.flatten(1)[slab.probed] * LEVELS).clamp_(0, LEVELS - 1).byte()
            if seen is not None:
                values.masked_fill_(seen.view(-1)[slab.probed[1]] == 0, MISSING)
            self._values[sample][slab.probes] = values

        voxels, inside = likely[0], likely[1] > 0.5
        if seen is not None and slab.has_region:
            lost = (slab.predicted.view(-1, size) & (seen.view(-1) == 0)).view(-1).nonzero()[:, 0]
            voxels = torch.cat([voxels, lost])
            inside = torch.cat([inside, inside.new_ones(len(lost))])
        regions = voxels // size
        both = torch.stack([inside, inside & slab.predicted[voxels]])
        # Not index_add_, whose additions to so few places would queue on a GPU.
        for region, tally in enumerate(self._tallies[place, sample].T):
            torch.sum(both & (regions == region), 1, out=tally)
        if self._masked is not None:
            mask = voxels[inside & (regions == self._masked)] % size + slab.start
            self._masks[sample][place] = mask.int().cpu()

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        volumes, overlaps = self._tallies.sum(0).unbind(1)
        arrays = {"volumes": volumes, "overlaps": overlaps, "probes": self._probes}
        return {name: a.cpu().numpy() for name, a in (arrays | {"values": self._values}).items()}

    @property
    def masks(self) -> list[np.ndarray]:
        """Flat indices, in order."""
        return [np.sort(torch.cat(list(parts.values())).numpy()) for parts in self._masks]


class Slab:
    """The plain prediction's mask in one slab, and the probes that lie in it."""

    def __init__(self, plain: Tensor, probes: Tensor, slab: Box) -> None:
        self.start, stop = (end * plain[0, 0].numel() for end in (slab[0].start, slab[0].stop))
        self.probes = ((probes >= self.start) & (probes < stop)).nonzero(as_tuple=True)
        self.probed = self.probes[0], probes[self.probes] - self.start
        self.predicted = (plain[:, *slab] > 0.5).flatten()
        self.has_region = bool(self.predicted.any())
