"""The time and memory of `howsure assess`, for one new patient and for 100,000.

    python benchmarks/radiomics_speed.py [--features 2]

The model has 10,000 synthetic training patients. The peer is scikit-learn's search for the same
nearest neighbours, timed in this process: with no start-up, no tables and no light.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from howsure.files import write_json
from howsure.tables import write_table

TRAINING, NEW = 10_000, 100_000

# A child starts with its parent's peak memory, so a small process does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
wall, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
cpu = used.ru_utime + used.ru_stime
print(f"{wall:.2f} s, {cpu:.1f} s of CPU, {used.ru_maxrss / 1024:.0f} MB", end="")
"""


def howsure(folder: Path, *arguments: str) -> str:
    """Run the command, and give its seconds and the peak memory of its largest process."""
    command = [sys.executable, "-c", _MEASURE, str(Path(sys.executable).with_name("howsure"))]
    done = subprocess.run([*command, *arguments], cwd=folder, capture_output=True, text=True)
    return done.stdout or sys.exit(done.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--features", type=int, default=2)
    names = [f"f{i}" for i in range(parser.parse_args().features)]
    rng = np.random.default_rng(0)
    positive = rng.random(TRAINING + NEW) < 0.36
    values = rng.normal(size=(TRAINING + NEW, len(names))) + positive[:, None]
    table = pd.DataFrame(values, columns=names).assign(id=np.arange(len(values)))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_table(folder / "cohort.tsv", table.assign(outcome=positive * 1)[:TRAINING])
        write_table(folder / "many.tsv", table[TRAINING:])
        write_table(folder / "one.tsv", table[-1:])
        own = {"data": "cohort.tsv", "patients": "many.tsv", "features": names, "split": [1, 0]}
        write_json(folder / "config.json", {"radiomics": own})
        model, config = "results/radiomics/model.json", ["--configfile", "config.json"]
        print("training:", howsure(folder, "run", model, *config))
        print("assess, one patient:", howsure(folder, "assess", model, "one.tsv"))
        print(f"assess, {NEW:,} patients:", howsure(folder, "assess", model, "many.tsv"))
        target = "results/radiomics/predictions.tsv"
        print("the same through the workflow:", howsure(folder, "run", target, *config))
    start = time.perf_counter()
    for own_class in (positive[:TRAINING], ~positive[:TRAINING]):
        search = NearestNeighbors(n_neighbors=1, metric="manhattan", n_jobs=-1)
        search.fit(values[:TRAINING][own_class]).kneighbors(values[TRAINING:])
    print(f"scikit-learn's search alone: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
