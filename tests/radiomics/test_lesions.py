import subprocess
import sys
from itertools import permutations, product

import nibabel as nib
import nrrd
import numpy as np
import pytest
from scipy import ndimage

from howsure.errors import InputError
from howsure.radiomics.features import Extraction, Lesion, lesion_features
from howsure.radiomics.lesions import check_pair, features_of, source_files
from howsure.radiomics.scans import Scan

SHAPE = (21, 18, 13)
AFFINE = np.array([[-0.75, 0, 0, 40], [0, -1, 0, -13.3], [0, 0, 2.5, 7], [0, 0, 0, 1]])
IMAGE = np.random.default_rng(0).integers(-100, 200, SHAPE).astype(np.int16)
MASK = np.zeros(SHAPE, np.uint8)
MASK[2:12, 7:15, 0:7] = ndimage.gaussian_filter(IMAGE[2:12, 7:15, 0:7] - 50.0, 1) > 0
AS_STORED, RESAMPLED = Extraction(), Extraction(spacing=(1.5, 0.7, 2))


def expected(extraction=AS_STORED):
    """The features of the uncropped arrays."""
    lesion = Lesion(IMAGE, MASK > 0, AFFINE[:3, :3], (0, 0, 0), SHAPE)
    return pytest.approx(lesion_features(lesion, extraction), rel=1e-5)


@pytest.fixture
def pair(tmp_path):
    def pair(image=IMAGE, mask=MASK, mask_affine=AFFINE, turn_image=None, turn_mask=None):
        paths = tmp_path / "image.nii.gz", tmp_path / "mask.nii"
        volumes = nib.Nifti1Image(image, AFFINE), nib.Nifti1Image(mask, mask_affine)
        for path, volume, turn in zip(paths, volumes, (turn_image, turn_mask), strict=True):
            nib.save(volume if turn is None else volume.as_reoriented(turn), path)
        return paths

    return pair


@pytest.mark.parametrize("extraction", [AS_STORED, RESAMPLED])
def test_every_axis_order_of_image_and_mask_gives_the_same_features(pair, extraction):
    turns = [np.c_[o, s] for o in permutations(range(3)) for s in product((1, -1), repeat=3)]
    for turn_image, turn_mask in zip(turns, turns[7:] + turns[:7], strict=True):
        paths = pair(turn_image=turn_image, turn_mask=turn_mask)
        check_pair(*paths)
        assert features_of(*paths, extraction) == expected(extraction)


@pytest.mark.parametrize(
    "mask",
    [MASK * 255, MASK * 4, MASK.astype(np.float32), np.where(MASK, 1, np.nan), MASK[..., None]],
    ids=["255", "another label", "float", "NaN outside", "fourth axis of one"],
)
def test_a_mask_with_one_label_is_that_lesion(pair, mask):
    assert features_of(*pair(mask=mask), AS_STORED) == expected()


def test_affines_that_differ_by_rounding_are_accepted(pair):
    paths = pair(mask_affine=AFFINE + np.pad(np.full((3, 4), 1e-5), ((0, 1), (0, 0))))
    check_pair(*paths)
    assert features_of(*paths, AS_STORED) == expected()


@pytest.mark.parametrize("call", [check_pair, lambda *paths: features_of(*paths, AS_STORED)])
def test_a_mask_on_another_grid_is_refused_with_both_files_and_the_offset(pair, call):
    shifted = AFFINE.copy()
    shifted[2, 3] += 2.5
    with pytest.raises(InputError, match=r"mask\.nii: .*image\.nii\.gz: .*\(0, 0, 2\.5\) mm"):
        call(*pair(mask_affine=shifted))
    with pytest.raises(InputError, match="20 × 18 × 13 voxels against 21 × 18 × 13"):
        call(*pair(mask=MASK[:-1]))


def only(*box):
    mask = np.zeros_like(MASK)
    mask[box] = 1
    return mask


@pytest.mark.parametrize(
    ("mask", "reason"),
    [
        (MASK * 0, "is empty"),
        (only(3, 3, 3), "is one voxel"),
        (only(..., 4), "in one slice"),
        (only(4), "in one slice"),
        (MASK + only(20, 0, 12) * 2, r"several labels \(1, 2\)"),
        (MASK * IMAGE / 200, r"several labels \(.*, \.\.\.\)"),
        (MASK.astype(np.int16) - 1, "holds -1 and 0"),
    ],
)
def test_a_lesion_that_cannot_be_measured_costs_only_that_patient(pair, mask, reason):
    paths = pair(mask=mask)
    check_pair(*paths)
    with pytest.raises(InputError, match=rf"mask\.nii: .*{reason}"):
        features_of(*paths, AS_STORED)


def test_nan_matters_only_inside_the_lesion(pair):
    image = np.where(MASK, IMAGE, np.nan)
    assert features_of(*pair(image), AS_STORED) == expected()
    image[tuple(np.argwhere(MASK)[0])] = np.nan
    with pytest.raises(InputError, match="NaN or infinite in 1 of"):
        features_of(*pair(image), AS_STORED)


def test_a_missing_file_stops_the_check(pair, tmp_path):
    with pytest.raises(InputError, match=r"gone\.nrrd: no such file"):
        check_pair(pair()[0], tmp_path / "gone.nrrd")


def save_nrrd(path, voxels, space="left-posterior-superior", signs=(-1, -1, 1)):
    turned = AFFINE[:3].T * signs
    header = {"space": space, "space directions": turned[:3], "space origin": turned[3]}
    nrrd.write(str(path), voxels, header)
    return path


@pytest.mark.parametrize(
    ("space", "signs"),
    [("left-posterior-superior", (-1, -1, 1)), ("RAS", (1, 1, 1)), ("LAS", (-1, 1, 1))],
)
def test_nrrd_lies_on_the_same_grid_as_nifti(pair, tmp_path, space, signs):
    image = save_nrrd(tmp_path / "image.nrrd", IMAGE, space, signs)
    mask = save_nrrd(tmp_path / "mask.seg.nrrd", MASK, space, signs)
    assert features_of(image, pair()[1], AS_STORED) == expected()
    assert features_of(pair()[0], mask, AS_STORED) == expected()


@pytest.mark.parametrize(
    ("name", "voxels", "reason"),
    [
        ("m.nrrd", MASK, "no usable 'space directions'"),
        ("m.nrrd", np.stack([MASK, MASK]), "one 3-D volume is needed"),
        ("m.nhdr", MASK, "in another file"),
    ],
)
def test_nrrd_that_is_not_one_placed_volume_is_refused(pair, tmp_path, name, voxels, reason):
    nrrd.write(str(tmp_path / name), voxels)
    with pytest.raises(InputError, match=reason):
        features_of(pair()[0], tmp_path / name, AS_STORED)


@pytest.mark.parametrize("kept", [0, 60, 2000])
@pytest.mark.parametrize("kind", ["nifti", "nrrd"])
def test_an_image_cut_short_costs_only_that_patient(pair, tmp_path, kind, kept):
    image, mask = pair()
    image = save_nrrd(tmp_path / "image.nrrd", IMAGE) if kind == "nrrd" else image
    image.write_bytes(image.read_bytes()[:kept])
    check_pair(image, mask)
    with pytest.raises(InputError, match=r"image\..*unreadable"):
        features_of(image, mask, AS_STORED)


def test_a_folders_sources_are_its_visible_files(tmp_path):
    for name in ("b.dcm", "a", ".DS_Store"):
        (tmp_path / name).touch()
    assert source_files(tmp_path) == [tmp_path / "a", tmp_path / "b.dcm"]
    assert source_files(tmp_path / "a") == [tmp_path / "a"]


def test_a_patients_job_loads_no_heavy_library(pair):
    code = (
        "import sys; from howsure.radiomics.lesions import *\n"
        "features_of(*map(Path, sys.argv[1:]), Extraction((1, 1, 1)))\n"
        "print({'torch', 'pandas', 'howsure.radiomics.dicom'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, *pair()], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("name", "sphericity", "percentile"), [("brain1", 0.4802, 1044.4), ("breast1", 0.6959, 151.8)]
)
def test_pyradiomics_test_scans_give_its_values(shared, name, sphericity, percentile):
    paths = (shared / f"data/features/pyradiomics/{name}_{k}.nrrd" for k in ("image", "label"))
    found = features_of(*paths, AS_STORED)
    assert found["sphericity"] == pytest.approx(sphericity, abs=0.005)
    assert found["percentile_90"] == pytest.approx(percentile)


# IBSI's reference values for its digital phantom, which have three significant digits.
IBSI = {
    "sphericity": 0.843,
    "percentile_90": 4,
    "volume": 556,
    "voxel_volume": 592,
    "surface_area": 388,
    "surface_to_volume": 0.698,
    "maximum_diameter": 13.1,
    "major_axis": 11.4,
    "minor_axis": 9.31,
    "least_axis": 8.54,
    "elongation": 0.816,
    "flatness": 0.749,
    "mean": 2.15,
    "variance": 3.05,
    "skewness": 1.08,
    "kurtosis": -0.355,
    "minimum": 1,
    "percentile_10": 1,
    "median": 1,
    "maximum": 6,
    "interquartile_range": 3,
    "range": 5,
    "mean_absolute_deviation": 1.55,
    "robust_mean_absolute_deviation": 1.11,
    "median_absolute_deviation": 1.15,
    "energy": 567,
    "root_mean_square": 2.77,
}


def test_the_ibsi_phantom_gives_every_reference_value(shared):
    folder = shared / "data/features/ibsi"
    found = features_of(folder / "phantom.nii.gz", folder / "mask.nii.gz", AS_STORED)
    assert {name: float(f"{value:.3g}") for name, value in found.items()} == IBSI


def test_a_distant_stray_voxel_is_named_and_a_near_one_is_measured(pair):
    mask = np.zeros(SHAPE, np.uint8)
    mask[1:7, 1:7, 1:5] = mask[8, 3, 3] = 1
    assert features_of(*pair(mask=mask), AS_STORED)["voxel_volume"] == pytest.approx(145 * 1.875)
    mask[19, 16, 11] = 1
    with pytest.raises(InputError, match="2 stray voxel"):
        features_of(*pair(mask=mask), AS_STORED)


def test_nrrd_lengths_in_microns_give_the_features_in_millimetres(tmp_path):
    header = {"space": "RAS", "space directions": AFFINE[:3, :3] * 1000, "space units": ["um"] * 3}
    for name, voxels in (("image", IMAGE), ("mask", MASK)):
        nrrd.write(str(tmp_path / f"{name}.nrrd"), voxels, header)
    assert features_of(tmp_path / "image.nrrd", tmp_path / "mask.nrrd", AS_STORED) == expected()


def test_a_patients_reason_names_no_directory(pair, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path.parent)
    image, mask = (f"{tmp_path.name}/{path.name}" for path in pair(mask=0 * MASK))
    assert Scan(image, mask, None).measure(AS_STORED) == "mask.nii: the mask is empty"
    reason = Scan(tmp_path.name, mask, None).measure(AS_STORED)
    assert reason.startswith("the image directory: holds no DICOM slices")
