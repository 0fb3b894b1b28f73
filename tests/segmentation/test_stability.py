import numpy as np
import pytest
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from howsure.segmentation.analysis import averages, stability


@pytest.mark.parametrize("cases", [1, 2, 3, 4, 5, 14, 15])
def test_median_and_iqr_equal_numpys_on_sparse_maps(cases):
    rng = np.random.default_rng(cases)
    maps = (
        rng.integers(0, 999, (cases, 4000)) * (rng.random((cases, 4000)) < rng.random(4000))
    ).astype("u2")
    scales = rng.uniform(0.001, 0.002, cases)
    median, iqr = stability.median_and_iqr(list(maps), scales)
    np.testing.assert_allclose(median, np.median(maps * scales[:, None], 0), atol=1e-6)
    np.testing.assert_allclose(iqr, stats.iqr(maps * scales[:, None], 0), atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_pca_equals_scikit_learns_and_leaves_a_constant_map_out(seed):
    rng = np.random.default_rng(seed)
    values = rng.random((6, 3)) @ rng.random((3, 500)) + 0.2 * rng.random((6, 500))
    values[2] = 0.1
    r, varied = stability.correlations(values), np.delete(values, 2, 0)
    assert np.isnan(r[2]).all()
    assert r[0, 4] == pytest.approx(stats.pearsonr(values[0], values[4])[0])
    wanted = [*PCA().fit(scale(varied.T)).explained_variance_ratio_, np.nan]
    np.testing.assert_allclose(stability.explained_variance(r), wanted)


def test_an_empty_mask_has_no_correlation_component_or_level():
    r = stability.correlations(np.zeros((3, 0)))
    assert np.isnan([*r.ravel(), *stability.explained_variance(r)]).all()
    assert np.isnan(stability.level(np.ones(4), np.zeros(4, bool)))


@pytest.mark.parametrize(
    ("a", "b", "dice"), [("110", "011", 0.5), ("000", "000", 1), ("100", "000", 0)]
)
def test_dice_by_hand(a, b, dice):
    assert stability.dice(np.array(list(a)) == "1", np.array(list(b)) == "1") == dice


def test_means_leave_missing_subjects_out_and_count_them():
    mean, deviation, count = averages.mean_over_subjects(
        np.array([[1, np.nan], [3, np.nan], [np.nan] * 2])
    )
    np.testing.assert_allclose([mean, deviation, count], [[2, np.nan], [2**0.5, np.nan], [2, 0]])


def test_bootstrap_intervals_equal_scipys():
    values = np.random.default_rng(0).exponential(size=40)
    wanted = stats.bootstrap(
        [values], np.mean, method="percentile", random_state=0
    ).confidence_interval
    np.testing.assert_allclose(np.ravel(averages.bootstrap(values[:, None])), wanted, atol=0.03)
