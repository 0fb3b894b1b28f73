import numpy as np
import pytest
from cohorts import draw
from scipy.stats import norm
from sklearn import metrics as reference

from howsure.radiomics import metrics


def test_estimates_match_scikit_learn_with_ties_and_weights():
    values, positive = draw(90, 1)
    score, weights = values[:, 0].round(), 1 / (1 + np.arange(90) % 3)
    called = score > 0
    found = metrics.performance(score, called, positive, weights)
    assert {name: estimate.value for name, estimate in found.items()} == pytest.approx(
        {
            "accuracy": reference.accuracy_score(positive, called, sample_weight=weights),
            "sensitivity": reference.recall_score(positive, called, sample_weight=weights),
            "specificity": reference.recall_score(~positive, ~called, sample_weight=weights),
            "auc": reference.roc_auc_score(positive, score, sample_weight=weights),
        }
    )


@pytest.mark.parametrize("separation", [0, 1, 2.5])
def test_auc_interval_covers_the_true_area(separation):
    truth, covered = norm.cdf(separation / np.sqrt(2)), 0
    for seed in range(300):
        values, positive = draw(32, separation, seed)
        area = metrics.auc(values[:, 0], positive, np.ones(32))
        covered += area.low <= truth <= area.high
    assert covered / 300 > 0.92


def test_a_perfect_but_tiny_test_set_does_not_exclude_chance():
    area = metrics.auc(np.arange(4), np.arange(4) > 1, np.ones(4))
    assert area.low < 0.5 < area.value == area.high == 1


def test_one_class_has_no_auc():
    assert np.isnan(metrics.auc(np.arange(4), np.ones(4, bool), np.ones(4)).value)


def test_true_probabilities_are_calibrated():
    probability, draws = np.random.default_rng(0).random((2, 20_000))
    groups = metrics.calibration(probability, draws < probability, np.ones(20_000))
    assert [rate.share for _, rate in groups] == pytest.approx(np.arange(0.05, 1, 0.1), abs=0.035)
