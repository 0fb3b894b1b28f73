import numpy as np
import pytest
import torch
from scipy.special import entr
from scipy.stats import entropy

from howsure.segmentation.moments import Moments


def binary(p):
    return entr(p) + entr(1 - p)


def streamed(samples, seen=None):
    moments = Moments(torch.full(samples.shape[1:], 0.3))
    for index, sample in enumerate(samples):
        moments.add(
            torch.tensor(sample), None if seen is None else torch.tensor(seen[index]).float()
        )
    return moments


@pytest.mark.parametrize("seed", range(6))
def test_streamed_statistics_equal_numpys_over_the_samples_in_view(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([2, 50, 300]))
    samples = rng.beta(rng.uniform(0.05, 2, (2, 3, 4, 5)), 1, (count, 2, 3, 4, 5)).astype("f4")
    seen = rng.random((count, 3, 4, 5)) < (0.7 if seed % 2 else 2)
    seen[0] = True
    moments = streamed(samples, seen if seed % 2 else None)

    values = np.where(seen[:, None], samples.astype(float), np.nan)
    edges = [0, *(np.arange(1, 10) / 10 - 1e-6), 1]
    histograms = np.apply_along_axis(lambda v: np.histogram(v, edges)[0], 0, values)
    mean = np.nanmean(values, 0)
    expected = {
        "mean": mean,
        "variance": np.nanvar(values, 0),
        "entropy": entropy(histograms),
        "predictive_entropy": binary(mean),
        "mutual_information": binary(mean) - np.nanmean(binary(values), 0),
    }
    for name, wanted in expected.items():
        np.testing.assert_allclose(getattr(moments, name), wanted, atol=5e-6, err_msg=name)


def test_probabilities_of_0_and_1_give_the_closed_forms():
    moments = streamed(np.array([0, 1] * 5, "f4").reshape(10, 1, 1, 1, 1))
    for name in ("entropy", "predictive_entropy", "mutual_information"):
        assert getattr(moments, name).item() == pytest.approx(np.log(2), abs=1e-6)
    assert moments.variance.item() == pytest.approx(0.25)


@pytest.mark.parametrize("constant", [0, 0.1, 0.5, 0.75, 1])
def test_a_constant_has_exactly_no_uncertainty(constant):
    moments = streamed(np.full((50, 1, 2, 2, 2), constant, "f4"))
    assert not moments.entropy.any()
    assert not moments.mutual_information.any()
    assert moments.variance.max() < 1e-14


def test_a_voxel_that_no_sample_saw_keeps_the_plain_prediction():
    moments = streamed(np.ones((3, 1, 1, 1, 2), "f4"), np.tile([True, False], (3, 1, 1, 1)))
    assert moments.mean.flatten().tolist() == pytest.approx([1, 0.3])
    assert moments.count.flatten().tolist() == [3, 0]
    assert not moments.variance.any()
