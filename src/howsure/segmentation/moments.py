"""Statistics of sampled probabilities, streamed: memory does not grow with the samples."""

import torch
from torch import Tensor

BINS = 10
# Bin edges sit a hair below round numbers. Interpolation turns a constant 0.5 into 0.5 ± 1e-7,
# which must not count as two bins.
_HAIR = 1e-6


class Moments:
    """Mean, variance and histogram of each voxel's probability, over the samples that saw it."""

    def __init__(self, unseen: Tensor) -> None:
        """`unseen` (region, x, y, z) is the mean of voxels that no sample sees."""
        self.mean = unseen.clone(memory_format=torch.contiguous_format)
        self._missed: Tensor | None = None
        self._squares = torch.zeros_like(self.mean)
        self._own_entropy = torch.zeros_like(self.mean)
        # Few voxels ever leave the lowest bin. Each gets a row of counts when it first does.
        self._rows = torch.full_like(self.mean, -1, dtype=torch.int32).view(-1)
        self._counts = self._rows.new_zeros(0, BINS, dtype=torch.uint8)
        self._used = self._added = 0

    def add(self, probability: Tensor, seen: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Count one sample, which is missing where `seen` (x, y, z) is 0 and not 1.

        Returns the flat indices and probabilities of the voxels that are above the lowest bin.
        """
        if seen is not None:
            probability = probability * seen
            self._missed = (1 - seen).add_(0 if self._missed is None else self._missed)
        likely = _above(probability, 1 / BINS - _HAIR)
        self._add_to_histogram(*likely)
        _add_binary_entropy(self._own_entropy, probability)

        # Welford's update, which gives a constant a variance of exactly 0.
        step = probability - self.mean
        if self._missed is None:
            self.mean.add_(step, alpha=1 / self._added)
            self._squares.addcmul_(step, step, value=1 - 1 / self._added)
        else:
            weight = 1 if seen is None else seen
            share = weight / self.count.clamp_(min=1)
            self.mean.addcmul_(step, share)
            self._squares.addcmul_(step.square_(), weight - share)
        return likely

    def _add_to_histogram(self, voxels: Tensor, probability: Tensor) -> None:
        new = voxels[self._rows[voxels] < 0]
        used, self._used = self._used, self._used + len(new)
        self._rows[new] = torch.arange(used, self._used, dtype=torch.int32, device=new.device)
        self._added += 1
        if self._added == 256:  # a byte no longer holds a count
            self._counts = self._counts.short()
        if self._used > len(self._counts):
            room = min(2 * self._used, len(self._rows)) - len(self._counts)
            self._counts = torch.cat([self._counts, self._counts.new_zeros(room, BINS)])
        bins = ((probability + _HAIR) * BINS).long().clamp_(1, BINS - 1)
        self._counts.view(-1)[self._rows[voxels].long() * BINS + bins] += 1

    @property
    def count(self) -> Tensor:
        """How many samples saw each voxel (x, y, z)."""
        if self._missed is None:
            return torch.full_like(self.mean[0], self._added)
        return self._added - self._missed

    @property
    def variance(self) -> Tensor:
        """Divided by n."""
        return self._squares / self.count.clamp(min=1)

    @property
    def entropy(self) -> Tensor:
        """Of the histogram of probabilities, in 10 equal bins on [0, 1], in nats."""
        entropy, count = torch.zeros_like(self.mean), self.count.view(-1)
        rows = 2**20  # at a time, as a disruptive case gives every voxel a row
        for voxels in (self._rows >= 0).nonzero()[:, 0].split(rows):
            total = count[voxels % len(count)]
            counts = self._counts[self._rows[voxels]].float()
            counts[:, 0] = total - counts.sum(1)
            entropy.view(-1)[voxels] = torch.special.entr(counts / total[:, None]).sum(1)
        return entropy

    @property
    def predictive_entropy(self) -> Tensor:
        """The entropy of the mean probability, in nats."""
        return _add_binary_entropy(torch.zeros_like(self.mean), self.mean).clamp_(min=0)

    @property
    def mutual_information(self) -> Tensor:
        """The entropy of the mean, less the mean of the samples' own entropies, in nats."""
        gain = self.predictive_entropy - self._own_entropy / self.count.clamp(min=1)
        return gain.clamp_(min=0).mul_(self._squares > _HAIR**2)


def _above(values: Tensor, least: float) -> tuple[Tensor, Tensor]:
    """The flat indices and values of those at or above `least`. Most lines along z have none."""
    lines = (values.amax(-1) >= least).nonzero(as_tuple=True)
    candidates = values[lines]
    line, z = (candidates >= least).nonzero(as_tuple=True)
    _, nx, ny, nz = values.shape
    return (((lines[0] * nx + lines[1]) * ny + lines[2]) * nz)[line] + z, candidates[line, z]


def _add_binary_entropy(total: Tensor, p: Tensor) -> Tensor:
    """Add −p·ln p − (1 − p)·ln(1 − p), which is 0 at both ends. log1p is quicker than log."""
    nearly_one = 1 - 2**-24  # keeps both logarithms finite
    minus_p = p * -nearly_one
    minus_rest = -nearly_one - minus_p
    total.addcmul_(minus_rest, minus_p.log1p())
    return total.addcmul_(minus_p, minus_rest.log1p_())
