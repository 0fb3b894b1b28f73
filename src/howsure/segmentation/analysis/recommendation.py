"""Choosing among cases by how well their maps find errors."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from howsure.segmentation.analysis.averages import mean, mean_over_subjects

FEWEST_SUBJECTS = 5
# A case is disruptive if, for a typical subject and some region, it ...
WIDEST_SPREAD = 0.5  # is uncertain on a larger volume than this share of the brain,
LARGEST_DICE_LOSS = 0.1  # or costs more Dice than this,
LEAST_LIKENESS = (
    0.6  # or, which needs no labels, has less Dice than this with the plain prediction.
)


@dataclass(frozen=True)
class Choice:
    measure: int
    cases: list[int]
    """The best, and then those that these subjects cannot tell from it, in order."""


def disruptions(spread: np.ndarray, likeness: np.ndarray, change: np.ndarray) -> list[str]:
    """Why each case is disruptive, or "". Arrays are (subject, region, case)."""
    tests = {
        "spreads uncertainty over the image": np.median(spread, axis=0) > WIDEST_SPREAD,
        "lowers the Dice": mean(change) < -LARGEST_DICE_LOSS,
        "changes the segmentation": mean(likeness) < LEAST_LIKENESS,
    }
    return [
        "; ".join(reason for reason, failed in tests.items() if failed[:, case].any())
        for case in range(spread.shape[-1])
    ]


def choose(scores: np.ndarray, allowed: np.ndarray) -> Choice | None:
    """The measure and case with the best mean of `scores` (subject, measure, case)."""
    means = np.where(allowed, mean(scores), np.nan)
    if np.isnan(means).all():
        return None
    measure, best = np.unravel_index(np.nanargmax(means), means.shape)
    lowest, _ = paired_interval(scores[:, measure, [best]] - scores[:, measure])
    order = np.argsort(-means[measure], kind="stable")
    tied = [int(case) for case in order if allowed[case] and not lowest[case] > 0]
    return Choice(int(measure), tied)


def paired_interval(
    differences: np.ndarray, comparison_count: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Student's interval of the mean over subjects. A bootstrap is too narrow for a few.

    By Bonferroni's correction, `comparison_count` such intervals all hold with 95% confidence.
    """
    middle, deviation, count = mean_over_subjects(differences)
    with np.errstate(invalid="ignore", divide="ignore"):
        reach = stdtrit(count - 1, 1 - 0.025 / comparison_count) * deviation / np.sqrt(count)
    return middle - reach, middle + reach
