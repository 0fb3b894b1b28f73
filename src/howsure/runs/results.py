"""Keeping the results folder true to one study."""

import hashlib
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from itertools import chain, count
from pathlib import Path
from typing import Any

from howsure.errors import InputError
from howsure.files import atomic, write_json
from howsure.state import STATE, recall

RESULTS = Path("results")
OUTDATED = RESULTS / "outdated"
WEIGHTS = RESULTS / "model" / "weights.pt"
IN_PROGRESS = WEIGHTS.with_name("in_progress")
RECORDS = STATE / "records.stamp"
_REPORT, _FINDINGS = RESULTS / "report.html", RESULTS / "findings.txt"
_LAST_RUN = RESULTS / ".last_run.json"
_RECORDED_RUN = STATE / "last_run.json"
_NAMES = (
    "maps predictions stability tables figures model radiomics contours qu_brats viewer logs "
    "recommendation.yaml"
)
_MADE = [*(RESULTS / name for name in _NAMES.split()), _REPORT, _FINDINGS]


def stamp_records() -> None:
    """Change RECORDS whenever Snakemake's records stop describing the results.

    Those records hold the `params` of finished jobs. They are lost if .snakemake is deleted, and
    wrong if results/ is restored from a copy. Rules that list this file then run again.
    """
    last, recorded = recall(_LAST_RUN), recall(_RECORDED_RUN)
    if not RECORDS.exists() or last not in (recorded.pop("next", None), recorded):
        write_json(RECORDS, uuid.uuid4().hex)
        write_json(_RECORDED_RUN, last)


def check_no_real_study() -> None:
    """The demo must neither overwrite nor delete a real study."""
    if recall(_LAST_RUN).get("synthetic") is False and any(map(Path.exists, _MADE)):
        raise InputError(
            f"{RESULTS}/ holds a real study, which the demo would overwrite. Give the study's "
            "config with --configfile, or run the demo in another folder"
        )


def begin_run(synthetic: bool) -> None:
    """Note that jobs are about to run."""
    if synthetic:
        check_no_real_study()
    last = recall(_LAST_RUN)
    run = {"id": uuid.uuid4().hex, "synthetic": synthetic}
    write_json(_RECORDED_RUN, {**last, "next": run})  # so the two agree after a kill at any point
    write_json(_LAST_RUN, run)
    write_json(_RECORDED_RUN, run)


def sweep() -> None:
    """Remove the half-written files of killed jobs, and the plans left for a cluster's."""
    shutil.rmtree(STATE / "plans", ignore_errors=True)
    for folder in (RESULTS, STATE):
        for path in folder.rglob(".*.partial"):
            if re.fullmatch(r"\..+\.\d+\.partial", path.name):
                shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def keep_weights() -> Path | None:
    """Copy trained weights to where a new training leaves them alone, and say where."""
    if not WEIGHTS.exists():
        return None
    folder = OUTDATED / "model" / hashlib.sha256(WEIGHTS.read_bytes()).hexdigest()[:8]
    for path in filter(Path.exists, (WEIGHTS, WEIGHTS.with_name("training.json"))):
        with atomic(folder / path.name) as partial:
            shutil.copyfile(path, partial)
    return folder / WEIGHTS.name


def closing_lines(current: Iterable[str]) -> list[str]:
    """The findings and the report's path, if they are among the files known to be up to date."""
    if str(_FINDINGS) not in current or not _FINDINGS.exists():
        return []
    return ["", *_FINDINGS.read_text(encoding="utf-8").splitlines(), "", f"The report: {_REPORT}"]


def set_demo_aside(config: dict[str, Any]) -> None:
    """Before a real study, move the demo's results away, except any that the config reads."""
    if recall(_LAST_RUN).get("synthetic"):
        used = [Path(text).resolve() for text in _texts(config)]
        unused = [p for p in _MADE if not any(u.is_relative_to(p.resolve()) for u in used)]
        set_aside(unused, RESULTS / "synthetic" / "demo_results")
        _LAST_RUN.unlink()


def set_aside(paths: Iterable[Path], folder: Path) -> None:
    """Move outputs to `folder`, or to its subdirectory 2, 3 and so on where a name is taken."""
    for path in filter(Path.exists, paths):
        directories = chain([folder], (folder / str(number) for number in count(2)))
        target = next(d / path.name for d in directories if not (d / path.name).exists())
        target.parent.mkdir(parents=True, exist_ok=True)
        path.replace(target)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
