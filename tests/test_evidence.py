from itertools import takewhile

import numpy as np
import pytest
from green_validity import measure_green_share
from scipy.stats import binomtest

from howsure.evidence import Rate, calibrate, calibrate_classes, colours, green_cutoff


@pytest.mark.parametrize(("events", "count"), [(0, 5), (3, 20), (24, 32), (7, 7)])
def test_interval_is_clopper_pearson(events, count):
    expected = binomtest(events, count).proportion_ci(method="exact")
    assert Rate(events, count).interval == pytest.approx(tuple(expected))


@pytest.mark.parametrize(("count", "expected"), [(10, None), (11, 0)])
def test_green_needs_eleven_right_answers(count, expected):
    # 0.8 ** 10 > 0.1 > 0.8 ** 11
    scores = np.arange(count, dtype=float)
    assert green_cutoff(scores, np.zeros(count, bool), np.ones(count), 0.2, 0.9) == expected


def test_cutoff_matches_a_plain_sequence_of_binomial_tests():
    def is_bounded(error_count, case_count):
        return binomtest(error_count, case_count, 0.2, "less").pvalue <= 0.1

    sizes = [next(n for n in range(k + 1, 200) if is_bounded(k, n)) for k in range(25)]
    sequence = [n for n in sizes if max(n for n in sizes if n <= 50) <= n < 150] + [150]
    rng, cutoffs = np.random.default_rng(0), set()
    for _ in range(20):
        scores = np.linspace(1, 0, 150)
        wrong = rng.random(150) > 1 - rng.uniform(0, 0.6) * (1 - scores)
        passed = list(takewhile(lambda n, wrong=wrong: is_bounded(wrong[:n].sum(), n), sequence))
        expected = scores[passed[-1] - 1] if passed else None
        assert green_cutoff(scores, wrong, np.ones(150), 0.2, 0.9) == expected
        cutoffs.add(expected)
    assert len(cutoffs) > 5


@pytest.mark.parametrize("class_count", [1, 2])
@pytest.mark.parametrize("case_count", [50, 200, 1000])
def test_an_error_just_above_the_limit_earns_green_in_at_most_a_tenth(case_count, class_count):
    assert measure_green_share(case_count, class_count, 0.201, cohort_count=400) <= 0.1


def test_one_classs_evidence_earns_no_green_for_the_other():
    predicted_class = np.arange(400) < 40
    wrong = predicted_class & (np.arange(400) % 2 == 0)  # 5% of all, and half of one class
    scores = np.random.default_rng(0).random(400)
    cutoffs, errors = calibrate_classes(scores, wrong, predicted_class, [0.2, 0.2])
    assert cutoffs == (scores[40:].min(), None)
    assert errors["amber"].events == 20


def test_repeating_a_case_adds_no_evidence():
    scores, wrong = np.tile(np.arange(6.0), 20), np.zeros(120, bool)
    assert calibrate(scores, wrong).cutoff == 0
    evidence = calibrate(scores, wrong, cases=np.tile(list("abcdef"), 20))
    assert evidence.cutoff is None
    assert evidence.errors["amber"] == Rate(0, 6)


def test_red_and_unscored_cases_are_never_green():
    scores = np.r_[np.ones(30), np.nan, -np.inf, 9]
    red = np.arange(33) == 32
    evidence = calibrate(scores, np.zeros(33, bool), red=red)
    assert colours(scores, red, evidence.cutoff)[-4:].tolist() == ["green", "amber", "amber", "red"]
    assert [rate.count for rate in evidence.errors.values()] == [30, 2, 1]


def test_shown_error_is_closer_to_the_truth_than_that_of_the_cases_which_chose_the_cutoff():
    rng = np.random.default_rng(0)
    found = []
    for _ in range(300):
        scores = rng.random(100)
        wrong = rng.random(100) < 0.5 * (1 - scores)
        evidence = calibrate(scores, wrong)
        if evidence.cutoff is not None:
            truth = 0.25 * (1 - evidence.cutoff)
            found.append(
                [truth, evidence.errors["green"].share, wrong[scores >= evidence.cutoff].mean()]
            )
    truth, shown, flattered = np.mean(found, axis=0)
    assert flattered < truth - 0.02
    assert shown == pytest.approx(truth, abs=0.015)


def test_a_score_that_knows_nothing_seldom_earns_green():
    rng = np.random.default_rng(0)
    earned = [calibrate(rng.random(150), rng.random(150) < 0.35).cutoff for _ in range(300)]
    assert sum(cutoff is not None for cutoff in earned) <= 6
