import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, roc_auc_score

from howsure.segmentation.analysis import usefulness


def example(seed):
    rng = np.random.default_rng(seed)
    truth, wrong, brain = (rng.random(3000) < share for share in (0.3, 0.1, 0.8))
    steps = (
        (rng.random(3000) + 0.5 * wrong) * rng.choice([5, 600]) * (rng.random(3000) < 0.7)
    ).astype("u2")
    return truth ^ wrong, truth, brain, steps


@pytest.mark.parametrize("seed", range(6))
def test_auroc_and_auprc_equal_scikit_learns_inside_the_brain(seed):
    predicted, truth, brain, steps = example(seed)
    wrong = (predicted != truth)[brain]
    found = usefulness.Outcomes(predicted, truth, brain).tally(steps, 0.01).ranking()
    assert found == pytest.approx(
        [f(wrong, steps[brain]) for f in (roc_auc_score, average_precision_score)]
    )


@pytest.mark.parametrize("seed", range(6))
def test_qu_brats_equals_removing_voxels_threshold_by_threshold(seed):
    predicted, truth, brain, steps = example(seed)
    scaled, scores = usefulness.percent(steps * 1.0, steps.max()), []
    tp, tn = predicted & truth, ~predicted & ~truth & brain
    for threshold in np.arange(0, 101, 2.5):
        kept = scaled <= threshold
        dice = 2 * (tp & kept).sum() / ((predicted & kept).sum() + (truth & kept).sum())
        scores.append((dice + kept[tp & brain].mean() + kept[tn].mean()) / 3)
    found = usefulness.Outcomes(predicted, truth, brain).tally(steps, 1).qu_brats()
    assert found == pytest.approx(np.trapezoid(scores, dx=0.025))


def test_a_map_that_marks_just_the_errors_scores_by_hand():
    predicted, truth = np.array([1, 1, 0, 0], bool), np.array([1, 0, 1, 0], bool)
    tally = usefulness.Outcomes(predicted, truth, np.ones(4, bool)).tally(np.array([0, 9, 9, 0]), 1)
    # Dice is 1 until the last threshold lets the errors in, where it is 0.5.
    assert tally.metrics() == pytest.approx([1, 1, 1 - 0.025 * 0.25 / 3])


def test_a_segmentation_without_errors_has_no_auroc():
    mask = np.array([True, False])
    assert np.isnan(
        usefulness.Outcomes(mask, mask, mask | True).tally(np.arange(2), 1).ranking()
    ).all()


def test_calibration_equals_scikit_learns():
    rng = np.random.default_rng(0)
    steps = rng.integers(0, 1024, 5000) | 1
    p = steps / 1024
    truth = rng.random(5000) < p**2
    found = (
        usefulness.Outcomes(p > 0.5, truth, np.ones(5000, bool))
        .tally(steps, 1 / 1024)
        .reliability()
    )
    true, expected = calibration_curve(truth, p, n_bins=10)
    np.testing.assert_allclose(found[1:] / found[0], [expected, true])
    error = np.average(abs(true - expected), weights=np.histogram(p, 10, (0, 1))[0])
    assert usefulness.calibration_error(found) == pytest.approx(error)


def test_boundary_distance_is_in_millimetres_on_both_sides():
    mask = np.zeros((30, 1, 1), bool)
    mask[2:6] = True
    found = usefulness.boundary_distance(mask, np.array([2.0, 1, 1]))[:, 0, 0]
    assert found[:9].tolist() == [4, 2, 2, 4, 4, 2, 2, 4, 6]
    assert found[-1] == usefulness.FAR
