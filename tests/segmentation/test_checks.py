from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from subjects_on_disk import AFFINE, REGIONS, SCANS, SHAPE, coded, plan, refusal, save, write_brats

from howsure.images.grids import Grid
from howsure.segmentation.data import checks
from howsure.segmentation.data.volumes import read_regions, read_scans

SCAN, MASK = Path("data/s1/s1_t1.nii.gz"), Path("data/s1/s1_seg.nii.gz")


@pytest.fixture(autouse=True)
def _two_subjects(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_brats("data", "s1", "s2")


def regions_of(study):
    return read_regions(MASK, study.regions, Grid(SHAPE, AFFINE))


def test_every_problem_is_listed_at_once_and_no_input_changes():
    write_brats("data", "s3")
    Path("data/s3/s3_flair.nii.gz").unlink()
    SCAN.write_bytes(SCAN.read_bytes()[:-20])
    save(MASK, coded("brats2023"))
    save("data/s2/s2_t2.nii.gz", SCANS[2, 1:])
    save("data/s2/s2_t1ce.nii.gz", 0 * SCANS[1])
    before = {path: path.read_bytes() for path in Path("data").glob("*/*")}
    message = refusal(sampels=3)
    assert message.startswith("6 problems")
    for words in (
        "`segmentation.sampels` is an unknown key",
        "data/s3: has no flair scan",
        "s1_t1.nii.gz: is unreadable",
        "s1_seg.nii.gz: has label 3, outside the scheme's 0, 1, 2, 4",
        "s2_t2.nii.gz: is not on the grid of data/s2/s2_t1.nii.gz: 6 × 6 × 5 voxels against 7",
        "s2_t1ce.nii.gz: is empty",
    ):
        assert words in message
    assert before == {path: path.read_bytes() for path in Path("data").glob("*/*")}


def test_affines_may_differ_by_rounding():
    save(MASK, coded(), AFFINE * (1 + np.pad(np.full((3, 4), 1e-6), ((0, 1), (0, 0)))))
    np.testing.assert_array_equal(regions_of(plan()), REGIONS)


def test_a_shifted_mask_is_refused_with_both_files_and_the_offset():
    save(MASK, coded(), AFFINE @ nib.affines.from_matvec(np.eye(3), [0, 0, 1]))
    expected = f"{MASK}: is not on the grid of {SCAN}: offset by up to (0, 0, 2.5) mm"
    assert refusal() == refusal(voxels=False) == expected


def test_a_mask_with_an_axis_reversed_is_turned():
    save(MASK, coded(), orientation="LAS")
    np.testing.assert_array_equal(regions_of(plan()), REGIONS)


def test_a_mask_of_0_and_255_is_the_one_region():
    save(MASK, np.uint8(255) * REGIONS[0])
    save("data/s2/s2_seg.nii.gz", REGIONS[0].astype(np.uint8))
    np.testing.assert_array_equal(regions_of(plan(labels={"lesion": [1]})), REGIONS[:1])
    assert "has label 255" in refusal()


def test_labels_stored_as_scaled_integers_or_with_nan_are_read():
    nib.Nifti1Image(coded().astype(float), AFFINE, dtype=np.uint8).to_filename(MASK)
    np.testing.assert_array_equal(regions_of(plan()), REGIONS)
    save(MASK, np.where(coded(), coded(), np.nan))
    np.testing.assert_array_equal(regions_of(plan()), REGIONS)


def test_interpolated_labels_are_refused():
    save(MASK, coded() / 2)
    assert "has label 0.5" in refusal()


def test_a_subject_may_lack_a_region_or_all_of_them():
    save(MASK, coded().clip(0, 2))
    save("data/s2/s2_seg.nii.gz", 0 * coded())
    assert not regions_of(plan())[2].any()


@pytest.mark.parametrize("labels", [coded("decathlon"), coded().clip(0, 2)])
def test_a_sheets_coding_is_not_guessed_from_values_that_fit_several(labels):
    save(MASK, labels)
    Path("sheet.csv").write_text(f"subject,t1,label\na,{SCAN},{MASK}\nb,{SCAN},{MASK}\n")
    assert "et segmentation.labels" in refusal("sheet.csv", modalities=["t1"])
    assert plan("sheet.csv", modalities=["t1"], labels="decathlon").regions["core"] == [2, 3]


def test_nan_is_background_and_infinity_is_refused():
    save(SCAN, np.where(REGIONS[0], SCANS[0], np.nan))
    scans = read_scans(plan().subjects["s1"].scans, Grid(SHAPE, AFFINE))
    np.testing.assert_array_equal(scans[0], SCANS[0] * REGIONS[0])
    save(SCAN, np.where(REGIONS[0], SCANS[0], -np.inf))
    assert refusal() == f"{SCAN}: holds infinite values"


def test_a_hurried_check_says_so_and_does_not_excuse_the_run():
    save(SCAN, 0 * SCANS[0])
    assert "of 2 subjects' scans, only the headers" in plan(seconds=0).notes[0]
    assert "is empty" in refusal()


def test_a_hurried_check_still_finds_short_files_and_wrong_labels():
    SCAN.write_bytes(SCAN.read_bytes()[:-20])
    save(MASK, coded("brats2023"))
    assert refusal(seconds=0).startswith("2 problems")


def test_files_that_passed_are_read_again_only_when_they_change(monkeypatch):
    plan()
    read, real = [], checks.read_volume
    monkeypatch.setattr(checks, "read_volume", lambda path, *a: read.append(path) or real(path, *a))
    plan()
    assert not read
    save(MASK, coded("brats2023"))
    assert "has label 3" in refusal()
    assert {path.parent.name for path in read} == {"s1"}
