"""Header fields that change where a NIfTI image lies, or what its voxels mean."""

import gzip

import nibabel as nib
import numpy as np
import pytest
import SimpleITK
from nibabel.affines import from_matvec

from howsure.errors import DamagedFileError, InputError
from howsure.images.nifti import read_grid, read_volume
from howsure.segmentation.maps import MapFile, write_map

VOXELS = np.random.default_rng(0).uniform(100, 900, (6, 7, 8)).astype("f4")
AFFINE = from_matvec(np.diag([-0.5, 1, 2]), [4, -9, 30])
SHIFTED = from_matvec(AFFINE[:3, :3], [14, -3, 26])


def save_scan(path, qform=None, sform=None, unit="mm"):
    image = nib.Nifti1Image(VOXELS, None)
    image.set_qform(qform, "scanner" if qform is not None else None)
    image.set_sform(sform, "aligned" if sform is not None else None)
    image.header.set_xyzt_units(unit)
    nib.save(image, path)
    return path


def scale_lengths(factor):
    return np.diag([factor, factor, factor, 1]) @ AFFINE


@pytest.mark.parametrize(("unit", "factor"), [("micron", 1000), ("meter", 0.001), ("unknown", 1)])
def test_lengths_are_read_in_millimetres(tmp_path, unit, factor):
    path = save_scan(tmp_path / "scan.nii", sform=scale_lengths(factor), unit=unit)
    np.testing.assert_allclose(read_grid(path).affine, AFFINE, rtol=1e-6)


def test_millimetres_that_are_marked_as_metres_are_refused(tmp_path):
    with pytest.raises(InputError, match="makes a voxel 500 mm wide"):
        read_grid(save_scan(tmp_path / "scan.nii", sform=AFFINE, unit="meter"))


@pytest.mark.parametrize(
    "geometry",
    [
        {"qform": AFFINE, "sform": SHIFTED},
        {"qform": AFFINE},
        {"sform": SHIFTED},
        {},
        {"qform": scale_lengths(1000), "sform": scale_lengths(1000), "unit": "micron"},
    ],
)
def test_a_map_and_one_made_from_it_overlay_their_scan_in_nibabel_and_itk(tmp_path, geometry):
    paths = [
        save_scan(tmp_path / "scan.nii", **geometry),
        *(tmp_path / f"{n}.nii.gz" for n in "ab"),
    ]
    steps = np.ones((*VOXELS.shape, 2), "u2")
    write_map(paths[1], steps, 0.5, read_grid(paths[0]), {})
    write_map(paths[2], steps, 0.5, MapFile(paths[1]).grid, {})
    expected = SimpleITK.ReadImage(paths[0]).TransformIndexToPhysicalPoint((5, 2, 3))
    for path in paths[1:]:
        np.testing.assert_allclose(nib.load(path).affine, nib.load(paths[0]).affine)
        actual = SimpleITK.ReadImage(path).TransformIndexToPhysicalPoint((5, 2, 3, 0))
        np.testing.assert_allclose(actual[:3], expected, atol=1e-5)


def test_the_background_of_scaled_integers_is_exactly_0(tmp_path):
    voxels = np.pad(VOXELS, 2)
    voxels[4, 4, 4] = -3.3
    nib.save(nib.Nifti1Image(voxels, AFFINE, dtype="int16"), tmp_path / "scan.nii")
    assert nib.load(tmp_path / "scan.nii").get_fdata()[0, 0, 0] != 0
    actual = read_volume(tmp_path / "scan.nii")[0]
    np.testing.assert_array_equal(actual == 0, voxels == 0)
    np.testing.assert_allclose(actual, voxels, atol=0.01)


@pytest.mark.parametrize(("name", "encode"), [("a.nii", bytes), ("a.nii.gz", gzip.compress)])
def test_a_header_that_states_more_voxels_than_the_file_holds_is_refused(tmp_path, name, encode):
    header = nib.Nifti1Header()
    header.set_data_shape((1024,) * 3)
    (tmp_path / name).write_bytes(encode(header.binaryblock + bytes(100)))
    with pytest.raises(DamagedFileError, match="more than the file can hold"):
        read_grid(tmp_path / name)
