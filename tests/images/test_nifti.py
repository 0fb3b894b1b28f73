import gzip

import nibabel as nib
import numpy as np
import pytest

from howsure.errors import InputError
from howsure.images.nifti import read_grid, read_grid_if_whole, read_volume

VOXELS = np.random.default_rng(0).integers(0, 999, (20, 21, 22)).astype(np.int16)
CONTENT = nib.Nifti1Image(VOXELS, np.eye(4)).to_bytes()


def test_the_ordinary_variety_reads_as_in_nibabel(shared):
    paths = sorted((shared / "data/nifti").glob("*.nii*"))
    assert paths
    for path in paths:
        image = nib.load(path)
        volumes = int(np.prod(image.shape[3:]))
        voxels, grid = read_volume(path, volumes)
        np.testing.assert_array_equal(voxels, image.get_fdata())
        np.testing.assert_array_equal(grid.affine, image.affine)
        assert voxels.dtype.isnative
        assert read_grid_if_whole(path, volumes).shape == image.shape[:3]
        if volumes > 1:
            with pytest.raises(InputError, match="one 3-D volume is needed"):
                read_grid(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("A.NII.GZ", gzip.compress(CONTENT)),
        ("blocks.nii.gz", gzip.compress(CONTENT[:9000]) + gzip.compress(CONTENT[9000:])),
        ("padded.nii", CONTENT + bytes(16)),
        ("two.nii", nib.Nifti2Image(VOXELS, np.eye(4)).to_bytes()),
        ("singleton.nii", nib.Nifti1Image(VOXELS[..., None], np.eye(4)).to_bytes()),
        (
            "big.nii",
            nib.Nifti1Image(VOXELS, np.eye(4), nib.Nifti1Header(endianness=">")).to_bytes(),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_ways_to_store_a_volume_give_its_voxels(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_grid_if_whole(tmp_path / name).shape == VOXELS.shape
    np.testing.assert_array_equal(read_volume(tmp_path / name)[0], VOXELS)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("read", [read_volume, read_grid_if_whole])
def test_a_file_cut_anywhere_is_refused(tmp_path, name, read):
    content = gzip.compress(CONTENT) if name.endswith("gz") else CONTENT
    for length in (0, 3, 100, 400, len(content) // 2, len(content) - 1):
        (tmp_path / name).write_bytes(content[:length])
        with pytest.raises(InputError, match=f"{name}: is unreadable"):
            read(tmp_path / name)


def test_one_changed_byte_is_refused(tmp_path):
    content = bytearray(gzip.compress(CONTENT, 0))
    content[9000] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_volume(tmp_path / "a.nii.gz")


@pytest.mark.parametrize(
    ("shape", "dtype", "scale", "words"),
    [
        ((2000, 2000, 2000), "i2", 1, "above the limit of 1,073,741,824 voxels"),
        ((20, 20), "i2", 1, "is 20 × 20, but one 3-D volume"),
        ((9, 9, 9), "c8", 1, "colour or complex"),
        ((9, 9, 9), "i2", 0, "singular"),
    ],
)
def test_an_unfit_image_is_refused_from_its_header(tmp_path, shape, dtype, scale, words):
    header = nib.Nifti1Header()
    header.set_data_shape(shape)
    header.set_data_dtype(dtype)
    header.set_sform(np.diag([1, 1, scale, 1]), "scanner")
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(InputError, match=words):
        read_volume(tmp_path / "a.nii")


@pytest.mark.parametrize("read", [read_volume, read_grid, read_grid_if_whole])
def test_what_is_no_nifti_file_is_named(tmp_path, read):
    (tmp_path / "a.nrrd").write_text("NRRD0004")
    with pytest.raises(InputError, match="is not a NIfTI file"):
        read(tmp_path / "a.nrrd")
    with pytest.raises(InputError, match="no such file"):
        read(tmp_path / "absent.nii.gz")
