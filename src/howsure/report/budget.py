"""Sharing the page's bytes between subjects."""

from collections.abc import Sequence
from itertools import count

MOST_VIEWERS = 100
_FEWEST_SLICES = 3  # that make a viewer worth having
_ENOUGH_SLICES = 10  # below this, more slices are worth coarser maps


def share(costs: Sequence[Sequence[int]], budget: float) -> list[int]:
    """How many slices each subject gets. Subjects, and each one's `costs`, are in order of need.

    Each gets a few while the budget lasts, and then they take one more in turn.
    """
    counts = []
    for own in costs:
        if sum(own[:_FEWEST_SLICES]) > budget:
            break
        budget -= sum(own[:_FEWEST_SLICES])
        counts.append(len(own[:_FEWEST_SLICES]))
    for turn in count(_FEWEST_SLICES):
        waiting = [subject for subject in range(len(counts)) if turn < len(costs[subject])]
        if not waiting:
            break
        for subject in waiting:
            budget -= costs[subject][turn]
            if budget < 0:
                return counts
            counts[subject] += 1
    return counts


def is_enough(counts: Sequence[int], costs: Sequence[Sequence[int]]) -> bool:
    """Whether every subject gets a fair number of slices."""
    return len(counts) == len(costs) and all(
        got >= min(len(own), _ENOUGH_SLICES) for got, own in zip(counts, costs, strict=True)
    )
