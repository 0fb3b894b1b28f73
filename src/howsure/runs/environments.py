"""Letting jobs in a conda environment import the howsure that Snakemake runs."""

from contextlib import suppress
from pathlib import Path

from howsure.fingerprints import digest
from howsure.state import STATE


def package_alone() -> str:
    """A folder for PYTHONPATH that holds this package, and none that is installed beside it."""
    package = Path(__file__).resolve().parents[1]
    folder = STATE.resolve() / "path" / digest(str(package))
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (folder / package.name).symlink_to(package)
    return str(folder)
