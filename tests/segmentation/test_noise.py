import numpy as np
import pytest
import torch
from scipy.special import expit

from howsure.segmentation.analysis import noise
from howsure.segmentation.moments import Moments
from howsure.segmentation.samples import LEVELS

VOXELS = 800


def run(rng, samples):
    """Voxels near a boundary, shifted together and apart in each sample."""
    middle, spread = np.linspace(-4, 4, VOXELS), np.resize([0.5, 1, 1.5], VOXELS)
    shifts = 0.3 * rng.normal(size=(samples, 1)) + rng.normal(size=(samples, VOXELS))
    return expit(middle + spread * shifts).astype("f4")


def maps(samples):
    moments = Moments(torch.zeros(1, 1, 1, VOXELS))
    for sample in samples:
        moments.add(torch.tensor(sample).view(1, 1, 1, -1))
    return np.array([getattr(moments, name).flatten() for name in noise.MEASURES])


def stored(samples):
    return (samples * LEVELS).astype("u1")


def test_measures_of_stored_samples_equal_the_maps():
    samples = run(np.random.default_rng(0), 30)
    found = noise.measures_of(stored(samples), np.ones((1, 30)))[:, 0]
    np.testing.assert_allclose(found, maps(samples), atol=0.006)


@pytest.mark.parametrize(("samples", "tolerance"), [(10, 0.05), (50, 0.02)])
def test_r_repeat_predicts_the_correlation_with_a_second_seed(samples, tolerance):
    rng, errors = np.random.default_rng(0), []
    for _ in range(6):
        first, second = run(rng, samples), run(rng, samples)
        true = [np.corrcoef(a, b)[0, 1] for a, b in zip(maps(first), maps(second), strict=True)]
        errors.append(noise.repeatability(stored(first), samples) - true)
    assert np.abs(np.mean(errors, 0)).max() < tolerance


def test_a_constant_map_or_too_few_samples_has_no_repeatability():
    assert np.isnan(noise.repeatability(np.full((20, 50), 7, "u1"), 20)).all()
    assert np.isnan(noise.repeatability(stored(run(np.random.default_rng(0), 3)), 3)).all()


def test_samples_needed_by_hand():
    # With r = 0.5, noise equals signal; 0.9 needs a ninth of that noise.
    needed = noise.samples_needed(np.array([0.5, 0.9, 0, np.nan]), 50, 0.9)
    np.testing.assert_array_equal(needed, [450, 50, np.nan, np.nan])
