"""Time `howsure check` on many subjects, and a run's first start, with nothing cached. Linux only.

python benchmarks/check_speed.py BRATS_FOLDER [--subjects 369] [--model WEIGHTS]
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from radiomics_speed import howsure as measured

_START = ["run", "results/tables/split.tsv"]  # checks and digests every file, and little else
COMMANDS = {"check": ["check"], "first start": _START, "next start": _START}


def copy_subjects(source: Path, target: Path, count: int) -> None:
    """Each copy gets its own gzip timestamp, so no two are alike, and leaves the page cache."""
    folders = sorted({path.parent for path in source.rglob("*.nii.gz")})
    for number in range(count):
        folder, name = folders[number % len(folders)], f"copy_{number:03d}"
        (target / name).mkdir(parents=True)
        for path in folder.glob("*.nii.gz"):
            content = bytearray(path.read_bytes())
            content[4:8] = number.to_bytes(4, "little")
            with (target / name / path.name.replace(folder.name, name)).open("wb") as file:
                file.write(content)
                file.flush()
                os.fdatasync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--subjects", type=int, default=369)
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()
    howsure = Path(sys.executable).with_name("howsure")
    with TemporaryDirectory() as folder:
        copy_subjects(arguments.data, Path(folder, "data"), arguments.subjects)
        model = ["--model", arguments.model.resolve()] if arguments.model else []
        subprocess.run([howsure, "init", "data", *model], cwd=folder, check=True)
        for name, command in COMMANDS.items():
            if name == "first start":
                shutil.rmtree(Path(folder, ".snakemake"), ignore_errors=True)
            used = measured(Path(folder), *command, "--configfile", "config.yaml")
            print(f"{name}: {used}, at a load average of {os.getloadavg()[0]:.1f}", flush=True)


if __name__ == "__main__":
    main()
