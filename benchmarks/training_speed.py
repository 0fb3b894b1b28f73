"""Time training: loading subjects, cutting patches, and a step against torch's own threads.

python benchmarks/training_speed.py BRATS_FOLDER [--subjects 8] [--steps 60] [--cores N]

The peer is the plain loop on the same network and batches: one backward pass over the whole batch
with as many threads, whose weights depend on their number.
"""

import argparse
import resource
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, process_time

import numpy as np
import torch

from howsure.images.nifti import read_grid
from howsure.segmentation.data.layouts import read_dataset
from howsure.segmentation.data.volumes import read_regions, read_scans
from howsure.segmentation.models.devices import choose_device, prepare_process
from howsure.segmentation.models.network import unet
from howsure.segmentation.training import loop, patches
from howsure.segmentation.training.loss import loss_of
from howsure.segmentation.training.team import single_threads


def timed(what, work, count):
    wall, cpu = monotonic(), process_time()
    result = work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    wall, cpu = (1000 * seconds / count for seconds in (monotonic() - wall, process_time() - cpu))
    print(f"{what}: {wall:.1f} ms, {cpu:.1f} ms of CPU", flush=True)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--subjects", type=int, default=8, help="repeated, if there are fewer")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--cores", type=int, default=64)
    arguments = parser.parse_args()
    prepare_process(arguments.cores)
    cores, device, count = torch.get_num_threads(), choose_device(), arguments.steps
    dataset = read_dataset(arguments.data, ["t1", "t1ce", "t2", "flair"])
    subjects = list(islice(cycle(s for s in dataset.subjects if s.label), arguments.subjects))
    print(f"{cores} cores, {device.type}")

    with TemporaryDirectory() as folder:

        def source(number):
            subject = subjects[number]
            grid = read_grid(subject.scans[0]).turned("LPS")
            truth = read_regions(subject.label, dataset.regions, grid)
            path = Path(folder, str(number))
            return patches.PatchSource(read_scans(subject.scans, grid), truth, path)

        def cut(seed):
            patches.cut_batch(sources, 4, 96, True, np.random.default_rng(seed))

        with single_threads(cores) as pool:
            numbers = range(len(subjects))
            sources = timed("loading a subject", lambda: [*pool.map(source, numbers)], len(numbers))
            timed("cutting a GPU's batch", lambda: [*pool.map(cut, range(count))], count)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"memory after loading {len(sources)} subjects: {peak / 1e6:.1f} GB")

        schedule = loop.Schedule.enough_for(len(sources), 200, device).fitted(None, 16, device)
        net, rng = loop.channels_last(unet().to(device)), np.random.default_rng(0)
        optimiser = torch.optim.AdamW(net.parameters(), fused=True)

        def plain():
            while True:
                batch = patches.cut_batch(sources, schedule.batch, schedule.patch, True, rng)
                scans, truth = patches.disguise_batch(batch.to(device), 4, rng)
                optimiser.zero_grad()
                yield loss_of(loop._logits(net, scans), truth).backward()

        ours = loop.steps(net, sources, schedule, mirror=True, seed=0, cores=cores)
        for name, steps in (("a plain step", plain()), ("a step", ours)):
            for _ in islice(steps, 5):
                optimiser.step()
            timed(name, lambda s=steps: [optimiser.step() for _ in islice(s, count)], count)
            steps.close()


if __name__ == "__main__":
    main()
