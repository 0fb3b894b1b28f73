from itertools import permutations

import numpy as np
import pytest
from sklearn.metrics import f1_score

from howsure.segmentation.swaps import dice_table, find_swap

RADIUS = np.linalg.norm(np.indices((20, 20, 20)) - 9.5, axis=0)
TRUTH = np.array([r > RADIUS for r in (9, 6, 4)])


def test_dice_is_the_f1_score_and_missing_for_an_absent_region():
    predicted = np.random.default_rng(0).random(TRUTH.shape) < 0.3
    expected = [[f1_score(t.ravel(), p.ravel()) for p in predicted] for t in TRUTH]
    np.testing.assert_allclose(dice_table(TRUTH, predicted), expected)
    assert np.isnan(dice_table(TRUTH & False, predicted)).all()


@pytest.mark.parametrize("regions", [(0, 1, 2), (1, 0, 2), (2, 0, 1)])
def test_any_order_of_four_modalities_is_found_with_any_order_of_regions(regions):
    for right in permutations(range(4)):

        def table_for(order, right=right):
            return dice_table(TRUTH, TRUTH[list(regions)] & (order == right))

        found, finished = find_swap(table_for, 4, lambda: True)
        assert finished
        if (right, regions) == ((0, 1, 2, 3), (0, 1, 2)):
            assert found is None
        else:
            assert found.modalities == right
            assert found.regions == tuple(np.argsort(regions))


def test_a_model_that_is_poor_in_every_order_is_not_called_swapped():
    rng = np.random.default_rng(0)
    found, _ = find_swap(lambda _: rng.uniform(0.1, 0.45, (3, 3)), 4, lambda: True)
    assert not found.settles(0.1)


def test_a_swap_that_harms_one_region_is_found_but_not_taken_as_proven():
    dice = {(0, 1): [0.7, 0.9, 0.72], (1, 0): [0.94, 0.81, 0.76]}
    found, _ = find_swap(lambda order: np.diag(dice[order]), 2, lambda: True)
    assert found.modalities == (1, 0)
    assert not found.settles(np.mean(dice[0, 1]))


def test_running_out_of_time_is_reported():
    assert find_swap(lambda _: np.zeros((3, 3)), 4, lambda: False) == (None, False)
