"""The job that makes the demo's synthetic scans."""

from pathlib import Path
from typing import Any

from howsure.files import write_json
from howsure.segmentation.data.phantoms import listing, write_phantoms


def make_phantoms(job: dict[str, Any], threads: int) -> None:
    write_phantoms(listing(Path(job["about"]).parent), job["seed"])
    write_json(job["about"], {"synthetic": True, "seed": job["seed"], "key": job["key"]})
