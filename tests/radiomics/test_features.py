import numpy as np
import pytest
from scipy import ndimage, stats
from scipy.spatial.distance import pdist
from skimage.measure import marching_cubes

from howsure.errors import InputError
from howsure.radiomics.features import FEATURES, Extraction, Lesion, lesion_features, resample


def whole(mask, image=None, spacing=(1.0, 1.0, 1.0)):
    image = np.zeros(mask.shape) if image is None else image
    return Lesion(image, mask, np.diag(spacing), (0, 0, 0), mask.shape)


def measure(*lesion, **options):
    return lesion_features(whole(*lesion), Extraction(**options))


def blob(seed, shape=(14, 12, 10)):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1.5) > 0


def test_a_block_has_the_closed_form_of_a_box_with_bevelled_edges():
    a, b, c = inner = np.array([9, 6, 4])  # between the outermost voxel centres
    faces, edges = a * b + b * c + a * c, a + b + c
    volume = a * b * c + faces + edges / 2 + 1 / 6
    area = 2 * faces + 2 * np.sqrt(2) * edges + np.sqrt(3)
    found = measure(np.ones(inner + 1, bool), None, (2.0, 2.0, 2.0))
    assert found["volume"] == pytest.approx(8 * volume)
    assert found["surface_area"] == pytest.approx(4 * area)
    assert found["sphericity"] == pytest.approx((36 * np.pi * volume**2) ** (1 / 3) / area)
    assert found["voxel_volume"] == pytest.approx(8 * 350)
    assert found["maximum_diameter"] == pytest.approx(2 * np.linalg.norm([a + 1, b, c]))


def test_an_ellipsoid_on_uneven_voxels_has_its_true_volume_and_axes():
    spacing, radii = (0.5, 0.8, 1.2), np.array([12, 25, 18])
    places = np.moveaxis(np.mgrid[-26:27, -33:34, -17:18], 0, -1) * spacing
    found = measure(np.linalg.norm(places / radii, axis=-1) <= 1, None, spacing)
    assert found["volume"] == pytest.approx(4 / 3 * np.pi * radii.prod(), rel=0.01)
    axes = [found[f"{name}_axis"] for name in ("least", "minor", "major")]
    assert axes == pytest.approx(4 * np.sort(radii) / np.sqrt(5), rel=0.01)
    assert (found["elongation"], found["flatness"]) == pytest.approx((18 / 25, 12 / 25), rel=0.01)


def test_a_cavity_takes_away_volume_and_adds_area():
    solid, cavity = np.ones((9, 9, 9), bool), np.pad(np.ones((3, 3, 3), bool), 3)
    outer, inner, hollow = measure(solid), measure(cavity), measure(solid & ~cavity)
    assert hollow["volume"] == pytest.approx(outer["volume"] - inner["volume"])
    assert hollow["surface_area"] == pytest.approx(outer["surface_area"] + inner["surface_area"])


@pytest.mark.parametrize("seed", range(5))
def test_the_diameter_is_the_greatest_of_all_distances_on_the_mesh(seed):
    mask, spacing = blob(seed), (0.7, 1.0, 3.0)
    vertices = marching_cubes(np.pad(mask, 1), 0.5, method="lorensen")[0] * spacing
    assert measure(mask, None, spacing)["maximum_diameter"] == pytest.approx(pdist(vertices).max())


@pytest.mark.parametrize("seed", range(3))
def test_intensity_features_agree_with_scipy(seed):
    mask = blob(seed)
    image = np.random.default_rng(seed).gamma(2, 2000, mask.shape).astype(np.int16)
    values, found = image[mask].astype(float), measure(mask, image)
    assert tuple(found) == FEATURES
    expected = {
        "percentile_90": stats.scoreatpercentile(values, 90),
        "variance": stats.moment(values, 2),
        "skewness": stats.skew(values),
        "kurtosis": stats.kurtosis(values),
        "interquartile_range": stats.iqr(values),
        "energy": values @ values,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_a_uniform_lesion_has_finite_features():
    found = measure(blob(0), np.full((14, 12, 10), 0.1))
    assert np.isfinite(list(found.values())).all()
    assert found["skewness"] == found["kurtosis"] == 0


def test_an_intensity_range_changes_intensities_but_not_shape():
    mask, image = np.ones((4, 5, 5), bool), np.arange(100).reshape(4, 5, 5)
    found = measure(mask, image, intensity_range=(10, 20))
    assert (found["minimum"], found["percentile_90"], found["maximum"]) == (10, 19, 20)
    assert found["sphericity"] == measure(mask, image)["sphericity"]
    with pytest.raises(InputError, match=r"0 of the lesion's voxels .* range 200 to 300"):
        measure(mask, image, intensity_range=(200, 300))


@pytest.mark.parametrize("target", [(1, 1, 1), (2, 2, 2), (0.5, 3, 1.25)])
def test_resampling_is_trilinear_on_a_grid_with_the_same_centre(target):
    mask, spacing = blob(1), (0.8, 1.0, 2.5)
    image = np.random.default_rng(1).normal(size=mask.shape)
    steps, shape = np.divide(target, spacing), np.array(mask.shape)
    size = np.ceil(shape / steps).astype(int)
    offset = (shape - 1) / 2 - steps * (size - 1) / 2

    def scipys(voxels):
        return ndimage.affine_transform(voxels, steps, offset, size, order=1, mode="nearest")

    new_image, new_mask, axes = resample(whole(mask, image, spacing), target)
    np.testing.assert_allclose(new_image, scipys(image), atol=1e-9)
    np.testing.assert_array_equal(new_mask, scipys(mask.astype(float)).round(6) >= 0.5)
    np.testing.assert_allclose(axes, np.diag(target))


@pytest.mark.parametrize(
    ("spacing", "message"),
    [((0.001, 0.001, 0.001), "above the limit"), ((50, 50, 50), "after resampling, the lesion is")],
)
def test_a_spacing_that_cannot_work_is_refused(spacing, message):
    with pytest.raises(InputError, match=message):
        measure(blob(0), spacing=spacing)
