"""Green only where held-out evidence bounds the error.

Give `calibrate` a score and a right-or-wrong for predictions that a model made on cases it had
not seen. It finds the lowest score that earns green, and how often each colour is wrong.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrin, betaincinv

COLOURS = GREEN, AMBER, RED = "green", "amber", "red"
_FOLDS = 10
_MAX_FIRST_SIZE = 100  # cases; a large cohort can then earn green for a small share of them


@dataclass(frozen=True)
class Rate:
    """`events` in `count` cases. Both may be fractions, where a case's rows share its weight."""

    events: float
    count: float

    @classmethod
    def of(cls, happened: np.ndarray, weights: np.ndarray) -> "Rate":
        return cls(round(float(weights[happened].sum()), 9), round(float(weights.sum()), 9))

    @property
    def share(self) -> float:
        return self.events / self.count if self.count else np.nan

    @property
    def interval(self) -> tuple[float, float]:
        """The two-sided 95% Clopper-Pearson interval."""
        if not self.count:
            return np.nan, np.nan
        events = np.array([self.count - self.events, self.events])
        others, high = upper_bound(events, self.count, 0.975)
        return float(1 - others), float(high)


@dataclass(frozen=True)
class Evidence:
    """The lowest green score, or None where no green was earned, and each colour's errors."""

    cutoff: float | None
    errors: dict[str, Rate]


def upper_bound(events: np.ndarray, count: np.ndarray | float, confidence: float) -> np.ndarray:
    """The one-sided Clopper-Pearson bound on a rate."""
    others = count - events
    return np.where(others > 0, betaincinv(events + 1, np.maximum(others, 1e-9), confidence), 1.0)


def case_weights(cases: np.ndarray) -> np.ndarray:
    """A weight for each row, so that each case counts once however many rows it has."""
    _, case, rows = np.unique(cases, return_inverse=True, return_counts=True)
    return 1 / rows[case]


def colours(scores: np.ndarray, red: np.ndarray, cutoff: np.ndarray | float | None) -> np.ndarray:
    """Red where `red`; otherwise green from `cutoff` up; otherwise amber."""
    green = scores >= (np.inf if cutoff is None else cutoff)
    return np.select([red, green], [RED, GREEN], AMBER)


def errors_by_colour(light: np.ndarray, wrong: np.ndarray, weights: np.ndarray) -> dict[str, Rate]:
    return {c: Rate.of(wrong[light == c], weights[light == c]) for c in COLOURS}


def green_cutoff(
    scores: np.ndarray, wrong: np.ndarray, weights: np.ndarray, max_error: float, confidence: float
) -> float | None:
    """The lowest score from which up the error is at most `max_error`, by fixed-sequence testing.

    Cut-offs are tested from the strictest, and the first failure ends the sequence. The sequence
    does not depend on `wrong`, so the chance of any false pass is at most 1 − `confidence`.
    """
    usable = np.isfinite(scores)
    if not usable.any():
        return None
    levels, level = np.unique(-scores[usable], return_inverse=True)
    count = np.bincount(level, weights[usable]).cumsum()
    events = np.bincount(level, (weights * wrong)[usable]).cumsum()
    sizes = _list_test_sizes(weights.sum(), max_error, confidence)
    tested = np.unique(np.searchsorted(count, sizes - 1e-6).clip(max=len(count) - 1))
    has_passed = upper_bound(events[tested], count[tested], confidence) <= max_error
    passed = tested[np.logical_and.accumulate(has_passed)]
    return float(-levels[passed[-1]]) if passed.size else None


def _list_test_sizes(case_count: float, max_error: float, confidence: float) -> np.ndarray:
    """The numbers of cases to test, ascending: the least that pass with k errors, and then all.

    One unlucky error ends a sequence that starts small, so it starts near a third of the cases.
    """
    error_counts = np.arange(int(case_count * max_error) + 1)
    sizes = np.ceil(bdtrin(error_counts, 1 - confidence, max_error))
    first = np.searchsorted(sizes, min(case_count / 3, _MAX_FIRST_SIZE), "right") - 1
    return np.append(sizes[max(first, 0) :], np.inf)


def calibrate(
    scores: np.ndarray,
    wrong: np.ndarray,
    *,
    red: np.ndarray | None = None,
    cases: np.ndarray | None = None,
    max_error: float = 0.2,
    confidence: float = 0.9,
) -> Evidence:
    """Choose the green cut-off, and measure each colour's error without flattering it.

    A cut-off looks good on the cases that chose it. So for measuring, each tenth of the cases is
    coloured by the cut-off that the other nine tenths choose. If green is then wrong more often
    than `max_error`, or never shown, the cut-off was luck, and there is no green.

    Args:
        scores: of held-out predictions; higher is surer, and -inf or NaN can never be green.
        wrong: whether each prediction was wrong.
        red: predictions that are red whatever their score, by a rule that is blind to `wrong`.
        cases: the case of each row, where cases have several (scans, or repeated folds).
    """
    (cutoff,), errors = calibrate_classes(
        scores,
        wrong,
        np.zeros(len(scores), int),
        [max_error],
        red=red,
        cases=cases,
        confidence=confidence,
    )
    return Evidence(cutoff, errors)


def calibrate_classes(
    scores: np.ndarray,
    wrong: np.ndarray,
    predicted_class: np.ndarray,
    max_errors: Sequence[float],
    *,
    red: np.ndarray | None = None,
    cases: np.ndarray | None = None,
    confidence: float = 0.9,
) -> tuple[tuple[float | None, ...], dict[str, Rate]]:
    """As `calibrate`, with a cut-off for each predicted class, which indexes `max_errors`.

    The classes share 1 − `confidence` equally, so that it holds for all of them together. The
    colours' errors are those of all classes.
    """
    red = np.zeros(len(scores), bool) if red is None else red
    cases = np.arange(len(scores)) if cases is None else np.unique(cases, return_inverse=True)[1]
    scores, weights = np.where(red, -np.inf, scores), case_weights(cases)
    class_confidence = 1 - (1 - confidence) / len(max_errors)

    def choose_cutoff(rows: np.ndarray, max_error: float) -> float | None:
        return green_cutoff(scores[rows], wrong[rows], weights[rows], max_error, class_confidence)

    light, cutoffs = colours(scores, red, None), []
    for index, max_error in enumerate(max_errors):
        in_class, is_green = predicted_class == index, np.zeros(len(scores), bool)
        cutoff = choose_cutoff(in_class, max_error)
        for fold in range(0 if cutoff is None else _FOLDS):
            in_fold = cases % _FOLDS == fold
            if (fold_cutoff := choose_cutoff(in_class & ~in_fold, max_error)) is not None:
                is_green |= in_class & in_fold & (scores >= fold_cutoff)
        is_earned = Rate.of(wrong[is_green], weights[is_green]).share <= max_error
        light[is_green & is_earned] = GREEN
        cutoffs.append(cutoff if is_earned else None)
    return tuple(cutoffs), errors_by_colour(light, wrong, weights)
