"""What a folder remembers between runs to save time. Losing any of it costs only that time."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from howsure.files import read_json, write_json

STATE = Path(".snakemake/howsure")
writable = True
"""False in a process that only looks on while another runs."""


def recall(path: Path) -> dict[str, Any]:
    """A file's content, or nothing if it is missing, empty or cut short."""
    try:
        return dict(read_json(path))
    except (OSError, ValueError, TypeError):
        return {}


def remember(path: Path, content: dict[str, Any]) -> None:
    if writable:
        with suppress(OSError):
            write_json(path, content)
