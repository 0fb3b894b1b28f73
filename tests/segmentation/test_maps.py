import nibabel as nib
import numpy as np
import pytest

from howsure.files import read_json
from howsure.images.grids import Grid
from howsure.segmentation.maps import MapFile, step_for, write_map
from howsure.segmentation.samples import read_masks, read_samples, write_samples

OWN = Grid((5, 6, 7), np.array([[0, 0, 3, 9], [-1, 0, 0, -4], [0, 1.5, 0, 1], [0, 0, 0, 1.0]]))


@pytest.mark.parametrize("peak", [1, 2.3, 0.25, 1e-3, 0])
def test_nibabel_reads_a_map_to_half_a_step_with_exact_zeros(tmp_path, peak):
    values = np.random.default_rng(0).uniform(-1, 1, (*OWN.shape, 3)).clip(0) * peak
    values[0, 0, 0] = peak
    step, path = step_for(peak), tmp_path / "entropy.nii.gz"
    write_map(path, np.rint(values / step).astype("u2"), step, OWN, {"regions": list("abc")})
    image = nib.load(path)
    np.testing.assert_allclose(image.get_fdata(), values, atol=max(peak / 65535, 1e-6), rtol=0)
    assert not image.get_fdata()[values == 0].any()
    np.testing.assert_allclose(image.affine, OWN.affine)
    np.testing.assert_array_equal(MapFile(path).volume(2), image.get_fdata()[..., 2])
    assert read_json(tmp_path / "entropy.json") == {"format": 1, "regions": list("abc")}


def test_masks_and_probes_come_back_on_the_subjects_own_grid(tmp_path):
    mask = np.random.default_rng(0).random(OWN.shape) < 0.3
    voxels = np.flatnonzero(OWN.turn(mask, "LPS"))
    arrays = dict.fromkeys(("volumes", "overlaps", "values"), np.zeros((2, 1))) | {
        "probes": voxels[None]
    }
    write_samples(tmp_path / "s.npz", arrays, [voxels, voxels[:0]], OWN.turned("LPS"), OWN)
    np.testing.assert_array_equal(
        list(read_masks(tmp_path / "s.npz", OWN.shape)), [mask, mask & False]
    )
    assert mask.ravel("F")[read_samples(tmp_path / "s.npz")["probes"]].all()
