import zlib

import numpy as np
import pytest
from skimage.measure import block_reduce

from howsure.report import budget, slices


def test_slices_start_as_asked_then_spread_over_what_there_is_to_see():
    interest = np.zeros(100)
    interest[20:61] = 1
    order = list(slices.in_turn(np.arange(100), interest, [40, 40]))
    assert order[0] == 40
    assert sorted(order) == list(range(20, 61))
    assert np.diff(sorted(order[:5])).tolist() == [10] * 4


@pytest.mark.parametrize("block", [(1, 1), (2, 2), (3, 1), (2, 5)])
def test_blocks_are_averaged_as_scikit_image_does(block):
    planes = np.random.default_rng(0).random((2, 3, 7, 11), np.float32)
    expected = block_reduce(planes, (1, 1, *block), np.nanmean, cval=np.nan)
    np.testing.assert_allclose(slices.averaged(planes, block), expected, rtol=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_a_packed_value_is_within_half_a_step(seed):
    rng = np.random.default_rng(seed)
    values = (rng.random(rng.integers(1, 9, 3)) * 10 ** rng.uniform(-6, 1)).astype(np.float32)
    top = slices.rounded_up(float(values.max()))
    packed = zlib.decompress(slices.deflated(slices.quantised(values, top)))
    levels = np.array([int(digit, 16) for digit in packed.hex()])[: values.size]
    assert values.max() <= top <= 1.11 * values.max()
    assert np.abs(levels * top / 15 - values.ravel()).max() <= 1.001 * top / 30


def test_ct_has_a_soft_tissue_window_that_widens_for_bone():
    scan = np.array([-1000, -160, 40, 240, 1440], np.float32)
    assert slices.greys(scan, scan > -500, scan == 40, True).tolist() == [0, 0, 128, 255, 255]
    assert slices.greys(scan, scan > -500, scan > 999, True).tolist() == [0, 0, 32, 64, 255]


@pytest.mark.parametrize("seed", range(30))
def test_the_budget_is_kept_used_and_spent_on_the_neediest_first(seed):
    rng = np.random.default_rng(seed)
    costs = [rng.integers(1, 50, rng.integers(1, 20)).tolist() for _ in range(rng.integers(1, 30))]
    size = rng.uniform(0, 1.2) * sum(map(sum, costs))
    counts = budget.share(costs, size)
    spent = sum(sum(own[:count]) for own, count in zip(costs, counts, strict=False))
    assert spent <= size
    assert counts == list(map(len, costs)) or size - spent < 3 * 50
    cut_short = [count for own, count in zip(costs, counts, strict=False) if count < len(own)]
    assert cut_short == sorted(cut_short, reverse=True)
    assert all(count >= max(3, cut_short[0] - 1) for count in cut_short)
