"""How far a run has come, and the time left. It knows no clock and no Snakemake."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

# Rough seconds for a BraTS subject on two cores. They stand until a job of the rule has finished.
_GUESSES = {"train": 600, "sample": 10, "summarise": 6, "judge": 6, "draw_maps": 3, "predict": 2}
_ON_DEVICE = ("train", "sample")  # whose time no guess can tell


class Kind(NamedTuple):
    """Jobs that take about as long as each other."""

    rule: str
    case: str = ""


class Progress:
    """Each second is shared among the jobs that are running in it.

    What a kind's jobs have cost so far, over how many have finished, is then what each further one
    adds to the run: on one core or many, and with a cluster's queue counted in.
    """

    def __init__(self, jobs: Mapping[int, Kind], now: float) -> None:
        self.jobs = jobs
        self.running: set[int] = set()
        self.waiting = Counter(jobs.values())
        """Not finished, running or not."""
        self._now = now
        self._finished: Counter[Kind] = Counter()
        self._spent: dict[Kind, float] = defaultdict(float)
        self._settled: dict[Kind, float] = defaultdict(float)  # spent, when a job last finished

    @property
    def done(self) -> int:
        return self._finished.total()

    def start(self, job: int, now: float) -> None:
        self._advance(now)
        self.running.add(job)

    def stop(self, job: int, now: float, finished: bool = True) -> None:
        self._advance(now)
        self.running.discard(job)
        if finished:
            kind = self.jobs[job]
            self._settled[kind] = self._spent[kind]
            self._finished[kind] += 1
            self.waiting[kind] -= 1

    @property
    def share(self) -> float:
        """Of the work, from 0 to 1. Training is left out, as it has a share of its own."""
        done, left = (
            sum(guess(kind.rule) * count for kind, count in counts.items() if kind.rule != "train")
            for counts in (self._finished, self.waiting)
        )
        return done / (done + left or 1)

    def seconds_left(self, now: float) -> float | None:
        """None while a kind of job that may take most of the time has not been timed."""
        self._advance(now)
        seconds: dict[str, float] = defaultdict(float)
        counts: Counter[str] = Counter()
        for kind, count in self._finished.items():
            seconds[kind.rule] += self._settled[kind]
            counts[kind.rule] += count
        light = [rule for rule in counts if rule not in _ON_DEVICE]
        guessed = sum(guess(rule) * counts[rule] for rule in light)
        pace = sum(seconds[rule] for rule in light) / guessed if light else 1
        left = 0.0
        for kind, count in (+self.waiting).items():
            if self._finished[kind]:
                each = self._settled[kind] / self._finished[kind]
            elif counts[kind.rule]:
                each = seconds[kind.rule] / counts[kind.rule]
            elif kind.rule in _ON_DEVICE or not counts:
                return None
            else:
                each = guess(kind.rule) * min(pace, 2)
            left += max(0, count * each - (self._spent[kind] - self._settled[kind]))
        return left

    def _advance(self, now: float) -> None:
        for job in self.running:
            self._spent[self.jobs[job]] += (now - self._now) / len(self.running)
        self._now = now


def guess(rule: str) -> float:
    return _GUESSES.get(rule, 1)
