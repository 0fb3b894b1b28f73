"""Whether a low Dice comes from modalities or regions in the wrong order, found by trying."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np
from scipy.optimize import linear_sum_assignment

GAIN = 0.03
"""How far another order must raise the mean Dice, to be worth a mention."""
GOOD = 0.7

Order = tuple[int, ...]


@dataclass(frozen=True)
class Match:
    modalities: Order
    """The scan that goes into each of the network's inputs."""
    regions: Order
    """The predicted region that fits each labelled one."""
    dice: float
    """The mean over the regions that the subject has."""

    def settles(self, own: float) -> bool:
        """Whether one subject is proof enough that this order, and not the given one, is right."""
        return self.dice > max(own + 0.1, 0.5)


def dice_table(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Each true mask's Dice with each predicted mask. A row is NaN where the truth is empty."""
    sizes = np.array([np.count_nonzero(mask) for mask in predicted])
    table = np.full((len(truth), len(predicted)), np.nan)
    for row, mask in zip(table, truth, strict=True):
        if len((inside := mask.nonzero())[0]):
            row[:] = 2 * predicted[:, *inside].sum(1) / (sizes + len(inside[0]))
    return table


def find_swap(
    table_for: Callable[[Order], np.ndarray], modalities: int, in_time: Callable[[], bool]
) -> tuple[Match | None, bool]:
    """A better order if there is one, and whether there was time to try all that should be.

    `table_for` gives the `dice_table` with the scans in an order. Swaps of two come first. Other
    orders are tried only while no Dice is good.
    """
    given = tuple(range(modalities))
    table = table_for(given)
    own = float(np.nanmean(table.diagonal()))
    best, finished = _match(given, table), True
    for order in _orders(modalities):
        moved = np.count_nonzero(np.subtract(order, given))
        if best.dice > 1 - GAIN or (moved > 2 and best.dice >= GOOD and best.modalities == given):
            break
        if not (finished := in_time()):
            break
        match = _match(order, table_for(order))
        # A network may hardly mind two scans' order, so the config's keeps a head start.
        if match.dice > best.dice + GAIN * (best.modalities == given):
            best = match
    return best if best.dice > own + GAIN else None, finished


def _match(modalities: Order, table: np.ndarray) -> Match:
    # Nested regions resemble each other, so a region moves only for a clear gain.
    rows, columns = linear_sum_assignment(np.nan_to_num(table) + GAIN * np.eye(len(table)), True)
    return Match(modalities, tuple(columns.tolist()), float(np.nanmean(table[rows, columns])))


def _orders(count: int) -> Iterator[Order]:
    swaps = [
        tuple(j if k == i else i if k == j else k for k in range(count))
        for i, j in combinations(range(count), 2)
    ]
    yield from swaps
    if count <= 4:
        yield from (order for order in list(permutations(range(count)))[1:] if order not in swaps)
