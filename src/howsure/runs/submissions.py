"""What a run shares with the jobs that it submits to a cluster. Each is a new Snakemake."""

import atexit
import os
import pickle
import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from howsure.files import atomic
from howsure.state import STATE

_PLANS = "HOWSURE_PLANS"
_KEPT = STATE / "kept"


def leave_plans(plans: object) -> None:
    """Spare this run's jobs the checking of every input, and any later edit of the config."""
    path = STATE.resolve() / "plans" / uuid.uuid4().hex
    with atomic(path) as partial:
        partial.write_bytes(pickle.dumps(plans))
    atexit.register(path.unlink, missing_ok=True)
    os.environ[_PLANS] = str(path)


def inherited_plans() -> Any:
    """The plans of the run that submitted this job, or None: not every executor passes them on."""
    try:
        return pickle.loads(Path(os.environ[_PLANS]).read_bytes())
    except (KeyError, FileNotFoundError):
        return None


def keep(key: str, outputs: Sequence[str]) -> None:
    """Give a finished job's files a second name.

    When one job of a group fails or is cancelled, Snakemake deletes the outputs of them all.
    """
    for output in outputs:
        _link(Path(output), _KEPT / key / Path(output).name)


def restore(key: str, outputs: Sequence[str]) -> bool:
    """Put back the files of the job with this key, if all were kept."""
    kept = {Path(output): _KEPT / key / Path(output).name for output in outputs}
    if not all(path.exists() for path in kept.values()):
        return False
    for output, path in kept.items():
        _link(path, output)
    return True


def drop_kept() -> None:
    shutil.rmtree(_KEPT, ignore_errors=True)


def _link(source: Path, target: Path) -> None:
    with atomic(target) as partial:
        try:
            partial.hardlink_to(source)
        except OSError:  # another file system, or one without links
            shutil.copyfile(source, partial)
