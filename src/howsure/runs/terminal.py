"""What a run shows in place of Snakemake's job blocks, which still go to its log file."""

import logging
import os
import re
import sys
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any

from snakemake.logging import get_event, logger
from snakemake_interface_logger_plugins.common import LogEvent

from howsure.amounts import counted, duration
from howsure.errors import printable
from howsure.progress_bar import ProgressBar
from howsure.runs.failures import tail
from howsure.runs.progress import Kind, Progress, guess

_STAGES = {
    "train": "training",
    "check_model": "trying the model",
    "predict": "sampling",
    "sample": "sampling",
    "summarise": "comparing cases",
    "judge": "comparing cases",
    "radiomics_lesion": "measuring lesions",
}
_NEWS = ("Creating conda environment", "Trying to restart job")
_NO_NEWS = (
    *("Ignore corrupted", "Warning: the following output files"),  # both follow a kill
    *("No SLURM account given", "No account was given", "Unable to guess SLURM account"),
)
_PAUSE = 20  # seconds between lines in a file or pipe, at least


def snakemakes_handler() -> logging.Handler | None:
    """The one that prints, unless a logger plugin has taken its place."""
    return next((h for h in logger.handlers if h.name == "DefaultStreamHandler"), None)


def is_wanted(settings: Any) -> bool:
    """Not by a user who asks Snakemake for more output, or for less."""
    options = "dryrun verbose quiet printshellcmds debug_dag show_failed_logs"
    asked = any(getattr(settings, option) for option in options.split())
    return not asked and os.environ.get("HOWSURE_PROGRESS") != "0" and bool(snakemakes_handler())


def hide(*beginnings: str) -> None:
    if handler := snakemakes_handler():
        handler.addFilter(lambda record: not str(record.msg).startswith(beginnings))


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr, flush=True)


class Terminal(logging.Handler):
    """One line that is kept up to date on a terminal, or a line now and then in a file."""

    def __init__(self) -> None:
        super().__init__()
        self.stray: deque[str] = deque(maxlen=50)
        """The last lines that jobs wrote outside their logs."""
        self._file = os.fdopen(os.dup(2), "w", buffering=1, errors="replace")
        self._guard, self._closed = threading.RLock(), threading.Event()
        self._progress: Progress | None = None
        self._bar: ProgressBar | None = None
        self._logs: dict[int, str] = {}
        self._failed: set[int] = set()
        self._stage = "starting"
        self._first_step: tuple[float, float] | None = None

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        """Take over from Snakemake's handler, and send what jobs print to Snakemake's log."""
        theirs = snakemakes_handler()
        assert theirs
        source, sink = os.pipe()
        reader = threading.Thread(target=self._gather, args=[source], daemon=True)
        reader.start()
        os.dup2(sink, 2)
        os.close(sink)
        logger.removeHandler(theirs)
        logger.addHandler(self)
        try:
            yield
        finally:
            os.dup2(self._file.fileno(), 2)
            reader.join(0.1)  # it never ends while a worker has the pipe
            logger.removeHandler(self)
            logger.addHandler(theirs)
            with self._guard:
                self._closed.set()
                if self._bar is not None:
                    self._bar.close()
                self._file.close()

    def begin(self, jobs: Mapping[int, Any]) -> None:
        kinds = {n: Kind(job.rule.name, job.wildcards.get("case", "")) for n, job in jobs.items()}
        self._logs = {n: str(job.log[0]) for n, job in jobs.items() if job.log}
        self._progress = Progress(kinds, monotonic())
        if self._file.isatty():
            shape = "{percentage:3.0f}% |{bar:10}| {desc}"
            sized = all(os.get_terminal_size(self._file.fileno()))  # or else tqdm shows nothing
            self._bar = ProgressBar(
                total=1, file=self._file, bar_format=shape, leave=False, dynamic_ncols=sized
            )
        else:
            self.say(f"Running {counted(len(jobs), 'job')}.")
        threading.Thread(target=self._keep_showing, daemon=True).start()

    def say(self, *lines: str) -> None:
        with self._guard, suppress(OSError):
            for line in lines:
                ProgressBar.write(printable(line), self._file)

    def emit(self, record: logging.LogRecord) -> None:
        event, fields, text = get_event(record), vars(record), str(record.msg)
        job = fields.get("jobid", fields.get("job_id", -1))
        with self._guard:
            if self._progress and job in self._progress.jobs:
                if event == LogEvent.JOB_INFO:
                    self._progress.start(job, monotonic())
                    self._failed.discard(job)
                elif event == LogEvent.JOB_FINISHED:
                    self._progress.stop(job, monotonic())
                elif event == LogEvent.JOB_ERROR:
                    self._progress.stop(job, monotonic(), finished=False)
                    self._failed.add(job)
            elif text.startswith(_NEWS) or (
                record.levelno == logging.WARNING and not text.startswith(_NO_NEWS)
            ):
                self.say(*text.splitlines())

    def _gather(self, source: int) -> None:
        with os.fdopen(source, errors="replace") as lines:
            for line in lines:
                self.stray.append(line)
                log(line.rstrip())

    def _keep_showing(self) -> None:
        began = said = monotonic()
        while not self._closed.wait(0.5):
            with self._guard, suppress(OSError):
                if self._closed.is_set():
                    return
                share, words = self._status(now := monotonic())
                if self._bar is not None:
                    self._bar.n = share
                    self._bar.set_description_str(words)
                elif now - said > max(_PAUSE, (said - began) / 4):
                    self.say(f"{share:4.0%}  {words}")
                    said = now

    def _status(self, now: float) -> tuple[float, str]:
        progress = self._progress
        assert progress
        rules = {progress.jobs[job].rule: job for job in sorted(progress.running)}
        if rules:
            rule = max(rules, key=guess)
            self._stage = _STAGES.get(rule, rule.replace("_", " "))
        words = [f"{self._stage}: {progress.done:,} of {len(progress.jobs):,} jobs done"]
        words += [f"{len(self._failed):,} failed"] * bool(self._failed)
        trained = _steps_done(self._logs[rules["train"]]) if "train" in rules else 0
        if trained:
            since, then = self._first_step = self._first_step or (now, trained)
            if trained > then:
                left = (now - since) * (1 - trained) / (trained - then)
                words.append(f"{duration(left)} of training left")
        elif (seconds := progress.seconds_left(now)) is not None:
            words.append(f"about {duration(seconds)} left")
        return trained or progress.share, ", ".join(words)


def log(*lines: str) -> None:
    """Write to Snakemake's log file alone."""
    for handler in logger.handlers:
        if isinstance(handler, logging.FileHandler):
            handler.handle(
                logging.makeLogRecord({"msg": "\n".join(lines), "levelno": logging.INFO})
            )


def _steps_done(path: str) -> float:
    steps = re.findall(r"^step (\d+) of (\d+)\n", tail(path, 500), re.MULTILINE)
    return int(steps[-1][0]) / int(steps[-1][1]) if steps else 0
