"""Working through a volume in slabs, which fit a CPU's cache or keep a GPU busy."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import torch

from howsure.segmentation.foreground import Box

VOXELS = {"cpu": 2**17, "cuda": 2**24}


def slabs(box: Box, voxels: int) -> list[Box]:
    """Cut a box along x into parts of at most so many voxels, or of one plane."""
    x, y, z = box
    planes = max(1, voxels // ((y.stop - y.start) * (z.stop - z.start)))
    return [(slice(i, min(i + planes, x.stop)), y, z) for i in range(x.start, x.stop, planes)]


def for_each[Item](
    work: Callable[[Item], object], items: Iterable[Item], device: torch.device
) -> None:
    """Do `work` on items that do not depend on each other. On a CPU, each core takes its own.

    Torch would instead share out each small operation and wait for all cores to finish it, which
    takes twenty times as long when another program is using one of them.
    """
    run = map if device.type == "cuda" else _threads(torch.get_num_threads()).map
    for _ in run(torch.inference_mode()(work), items):
        pass


@lru_cache(maxsize=1)
def _threads(count: int) -> ThreadPoolExecutor:
    together = threading.Barrier(count)

    def work_alone(_: int) -> None:
        torch.get_num_threads()  # a thread's first call resets its number
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)  # the square of a tiny probability stalls some processors
        together.wait()

    pool = ThreadPoolExecutor(count)
    list(pool.map(work_alone, range(count)))
    torch.set_num_threads(count)  # or threads that start later would also get 1
    return pool
