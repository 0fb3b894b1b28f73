"""Why a job failed, in a few lines, from what it left in its logs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from howsure.errors import DAMAGED, PREFIX, no_room

_SHOWN = 3


class Failure(NamedTuple):
    job: str
    logs: Sequence[str]
    said: str = ""
    """By the executor, such as a cluster's reason for ending the job."""
    fallback: str = ""
    """The log to point to when none gives the cause: the cluster's, if there is one."""

    @property
    def is_damage(self) -> bool:
        return any(DAMAGED in _own_message(tail(log)) for log in self.logs)

    def explained(self, stray: str) -> tuple[str, str]:
        """The cause, and the log that tells more, if any. `stray` is what jobs wrote elsewhere."""
        logs = {log: tail(log) for log in self.logs}
        for log, text in logs.items():
            if message := _own_message(text):
                return re.sub(rf"^subject .+?, case \S+: (?=.*{DAMAGED})", "", message), log
        for log, text in logs.items():
            if "Traceback (most recent" in text:
                return f"{self.job} met an unexpected error: {_last_line(text)}", log
        said = " ".join(self.said.split())[:400]
        cause = _own_message(stray).partition("\n")[0] or said or _last_line(stray)
        cause = cause or "it was killed, most often because memory ran out"
        return f"{self.job} failed: {cause}", self.fallback if tail(self.fallback) else ""


def explain(failures: Iterable[Failure], stray: str, errors: Sequence[str]) -> list[str]:
    """The lines that end a failed run. `errors` are Snakemake's own."""
    failures = list(failures)
    texts = [stray, *errors, *(tail(log) for f in failures for log in (*f.logs, f.fallback))]
    if full := no_room("\n".join(texts)):
        return [PREFIX + full]
    causes: dict[str, str] = {}
    for failure in failures:
        causes.setdefault(*failure.explained(stray))
    lines = []
    for cause, log in list(causes.items())[:_SHOWN]:
        lines += (PREFIX + cause).splitlines()[:12] + [f"  Its log: {log}"] * bool(log)
    if len(causes) > _SHOWN:
        lines.append(f"{len(causes) - _SHOWN:,} more jobs failed.")
    if not causes and errors:
        told = [line for line in errors[0].splitlines() if not line.startswith('  File "')]
        lines = (PREFIX + "\n".join(told)).splitlines()[:8]
    return lines


def tail(path: str, size: int = 16_000) -> str:
    try:
        with Path(path).open("rb") as file:
            file.seek(max(0, file.seek(0, 2) - size))
            return file.read().decode(errors="replace")
    except OSError:
        return ""


def _own_message(text: str) -> str:
    _, found, message = f"\n{text}".rpartition(f"\n{PREFIX}")
    return message.strip() if found else ""


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2][:300]
