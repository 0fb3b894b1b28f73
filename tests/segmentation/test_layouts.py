import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from subjects_on_disk import (
    AFFINE,
    MODALITIES,
    REGIONS,
    SCANS,
    SHAPE,
    coded,
    plan,
    refusal,
    save,
    write_brats,
)

from howsure.images.grids import Grid
from howsure.images.nifti import read_grid
from howsure.segmentation.data import layouts
from howsure.segmentation.data.volumes import read_regions, read_scans

HEADER = "subject,t1,t1ce,t2,flair,label"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def brats_2020():
    write_brats("data", "s1", "s2")
    return "data"


def brats_2018():
    write_brats("data", "HGG/s1", "LGG/s2")
    return "data"


def brats_2023(names=("s1", "s2")):
    for name in names:
        for kind, voxels in zip(
            ["t1n", "t1c", "t2w", "t2f", "seg"], [*SCANS, coded("brats2023")], strict=True
        ):
            save(f"data/{name}/{name}-{kind}.nii.gz", voxels)
    return "data"


def decathlon():
    for name in ("s1", "s2"):
        save(f"data/imagesTr/{name}.nii.gz", np.moveaxis(SCANS[[3, 0, 1, 2]], 0, -1))
        save(f"data/labelsTr/{name}.nii.gz", coded("decathlon"))
    Path("data/imagesTr/._s1.nii.gz").write_bytes(b"macOS")
    describe(
        modality={"0": "FLAIR", "1": "T1w", "2": "t1gd", "3": "T2w"},
        labels={
            "0": "background",
            "1": "edema",
            "2": "non-enhancing tumor",
            "3": "enhancing tumour",
        },
    )
    return "data"


def nnunet():
    for name in ("s1", "s2"):
        for channel, scan in enumerate(SCANS[::-1]):
            save(f"data/imagesTr/{name}_{channel:04d}.nii.gz", scan)
        save(f"data/labelsTr/{name}.nii.gz", coded("decathlon"))
    describe(
        channel_names={"0": "Flair", "1": "T2", "2": "T1ce", "3": "T1"},
        labels={"background": 0, "tumor core": [2, 3], "whole tumor": [1, 2, 3], "ET": 3},
    )
    return "data"


def sheet_of_turned_files():
    """Each file has another axis order, and the columns are not in the network's."""
    for kind, voxels, turn in zip(
        [*MODALITIES, "mask"], [*SCANS, coded()], ["RAS", "PIL", "SLA", "LPS", "RPS"], strict=True
    ):
        save(f"data/files/{kind}.nii", voxels, orientation=turn)
    row = "files\\mask.nii;files/flair.nii;files/t2.nii;files/t1ce.nii;files/t1.nii"
    Path("data/sheet.csv").write_text(f"Label;FLAIR;T2;T1ce;T1;Subject\n{row};s2\n\n{row};s1\n")
    return "data/sheet.csv"


def describe(**about):
    Path("data/dataset.json").write_text(json.dumps(about))


def sheet(*names, header=HEADER, extra=""):
    write_brats(".", "a")
    files = ",".join(f"a/a_{kind}.nii.gz" for kind in [*MODALITIES, "seg"])
    Path("sheet.csv").write_text("\n".join([header, *(f"{n},{files}{extra}" for n in names)]))
    return "sheet.csv"


@pytest.mark.parametrize(
    "write", [brats_2018, brats_2020, brats_2023, decathlon, nnunet, sheet_of_turned_files]
)
def test_every_layout_coding_and_orientation_gives_the_same_arrays(write):
    study, grid = plan(write()), Grid(SHAPE, AFFINE)
    assert list(study.subjects) == ["s1", "s2"]
    assert list(study.regions) == ["whole", "core", "enhancing"]
    assert not study.notes
    s1 = study.subjects["s1"]
    np.testing.assert_array_equal(read_grid(s1.scans[0], s1.volumes).turned("LPS").affine, AFFINE)
    np.testing.assert_array_equal(read_scans(s1.scans, grid, s1.volumes, s1.channels), SCANS)
    np.testing.assert_array_equal(read_regions(s1.label, study.regions, grid), REGIONS)


@pytest.mark.parametrize("write", [brats_2020, brats_2023, decathlon, nnunet])
def test_modalities_are_matched_by_name(write):
    s1 = plan(write(), modalities=["FLAIR", "T1Gd"]).subjects["s1"]
    scans = read_scans(s1.scans, Grid(SHAPE, AFFINE), s1.volumes, s1.channels)
    np.testing.assert_array_equal(scans, SCANS[[3, 1]])


def test_grades_come_from_folders_or_the_name_mapping():
    write_brats("data", "HGG/s1", "lgg/s2", "s3")
    Path("data/name_mapping.csv").write_text("Grade,BraTS_2019,BraTS_2020\nLGG,old,s3\n")
    assert [s.grade for s in plan().subjects.values()] == ["HGG", "LGG", "LGG"]


def test_visits_in_brats_2023_belong_to_one_patient():
    study = plan(brats_2023(["BraTS-GLI-00001-000", "BraTS-GLI-00001-001", "BraTS-GLI-00002-000"]))
    assert [s.patient[-1] for s in study.subjects.values()] == ["1", "1", "2"]


def test_brats_2023_is_not_mixed_with_earlier_years():
    write_brats(brats_2023(), "s3")
    assert "mixes BraTS 2023" in refusal()


def test_the_oddly_named_mask_of_subject_355_is_found():
    write_brats("data", "BraTS20_Training_354", "BraTS20_Training_355")
    folder = Path("data/BraTS20_Training_355")
    next(folder.glob("*seg*")).unlink()
    mask = save(folder / "W39_1998.09.19_Segm.nii", coded())
    assert plan().subjects[folder.name].label == mask


@pytest.mark.parametrize("name", ["s2_mask.nii.gz", "s2_seg (1).nii.gz", "s2_seg.nrrd", "GT.nii"])
def test_a_label_under_another_name_is_a_problem(name):
    Path(brats_2020(), "s2/s2_seg.nii.gz").rename(Path("data/s2", name))
    assert f"If {name} is its label" in refusal()


def test_a_subject_without_a_label_is_tested_and_named():
    write_brats(brats_2020(), "s3", label=False)
    study = plan()
    assert "s3" in study.tested
    assert study.notes == [
        "1 of 3 subjects have no label, so they are only tested, and get no Dice: s3"
    ]


def test_stray_files_and_folders_neither_become_subjects_nor_hide_them():
    write_brats(brats_2018(), "HGG/s3", "HGG/s1/original")
    strays = ["HGG/mni_t1.nii.gz", "LGG/mean_t1.nii", "atlas/brain.nii", "predicted/s1_seg.nii"]
    for stray in [*strays, "HGG/s3/s3_brainmask.nii", ".trash/s4/s4_t1.nii", "HGG/s1/._s1_t1.nii"]:
        save(f"data/{stray}", SCANS[0])
    Path("data/survival_data.csv").write_text("id,days\ns1,3\n")
    for modalities in (MODALITIES, ["t1"]):
        study = plan(modalities=modalities)
        assert list(study.subjects) == ["s1", "s2", "s3"]
        assert all(word in study.notes[0] for word in ("mni_t1", "mean_t1", "atlas", "predicted"))


def test_a_subject_whose_folder_has_no_scans_is_not_dropped():
    Path(brats_2020(), "s3").mkdir()
    assert "data/s3: is named like a subject" in refusal()


def test_a_copied_folder_is_not_a_second_subject():
    shutil.copytree(f"{brats_2020()}/s1", "data/s1 copy")
    assert "s1 copy: holds files of subject s1" in refusal()


def test_missing_and_doubled_scans_are_listed_together():
    Path(brats_2020(), "s1/s1_t2.nii.gz").unlink()
    save("data/s2/s2_t1.nii", SCANS[0])
    message = refusal()
    assert "data/s1: has no t2 scan" in message
    assert "data/s2: has 2 t1 files" in message


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("imagesTr/s1_0002.nii.gz", "s1_0002.nii.gz: no such file"),
        ("labelsTr/s1.nii.gz", "s1 has no label in labelsTr"),
    ],
)
def test_a_file_missing_from_an_nnunet_folder_is_named(file, words):
    Path(nnunet(), file).unlink()
    assert words in refusal()


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("labelsTr/s3.nii.gz", "s3.nii.gz: has no scan"),
        ("imagesTr/mean.nii.gz", "mean.nii.gz: is not named NAME_XXXX"),
        ("imagesTr/s1_0000.nii", "has both s1_0000.nii and s1_0000.nii.gz"),
    ],
)
def test_a_file_too_many_in_an_nnunet_folder_is_named(file, words):
    save(Path(nnunet(), file), coded("decathlon"))
    assert words in refusal()


def test_decathlon_subjects_may_be_numbered_like_nnunet_channels():
    for name in ("Tr/liver_0000", "Tr/liver_0001", "Ts/liver_0002", "Ts/liver_0003"):
        save(f"data/images{name}.nii.gz", SCANS[0])
    for name in ("Tr/liver_0000", "Tr/liver_0001", "Ts/liver_0003"):
        save(f"data/labels{name}.nii", coded().clip(0, 1))
    describe(modality={"0": "MRI"}, labels={"0": "background", "1": "Liver"})
    assert "Set segmentation.modalities from [mri]" in refusal()
    study = plan(modalities=["mri"])
    assert study.regions == {"liver": [1]}
    assert [bool(s.label) for s in study.subjects.values()] == [True, True, False, True]
    assert {"liver_0002", "liver_0003"} <= set(study.tested)


def test_channels_of_one_name_are_told_apart():
    nnunet()
    describe(channel_names=dict.fromkeys("0123", "zscore"), labels={"bg": 0, "all": [1, 2, 3]})
    assert plan(modalities=["zscore_2"]).subjects["s1"].scans[0].name == "s1_0002.nii.gz"


@pytest.mark.parametrize("text", ["{", "[]", '{"modality": {"0": "CT"}}'])
def test_a_faulty_dataset_json_is_named(text):
    Path(nnunet(), "dataset.json").write_text(text)
    assert "dataset.json: must be JSON with `labels`" in refusal()


def test_ids_are_kept_as_typed():
    assert list(plan(sheet("007", "1e5", "NA", "7")).subjects) == ["007", "1e5", "7", "NA"]


@pytest.mark.parametrize(
    ("name", "words"), [("A", "more than once"), ("../b", "cannot be"), ("", "`subject` is empty")]
)
def test_an_id_that_cannot_name_a_folder_of_results_is_refused(name, words):
    assert words in refusal(sheet("a", name))


@pytest.mark.parametrize("column", ["labels", "lable", "Tumour mask", "GT"])
def test_a_misnamed_label_column_does_not_leave_subjects_unlabelled(column):
    assert "only `label` is read" in refusal(
        sheet("a", "b", header=HEADER.replace("label", column))
    )


@pytest.mark.parametrize(
    ("column", "cell", "words"),
    [
        ("set", "train", "only `split` is read"),
        ("Patient ID", "p", "only `patient` is read"),
        ("split", "tset", "row 2: `split` is 'tset'"),
    ],
)
def test_a_split_or_patient_column_is_not_lost_to_its_spelling(column, cell, words):
    assert words in refusal(sheet("a", "b", header=f"{HEADER},{column}", extra=f",{cell}"))


def test_texts_that_look_the_same_are_the_same():
    path = sheet("Zoe\u0308\xa01", "b", header=f"{HEADER},grade,patient", extra=",ｈｇｇ.,P\xa01")
    subject = layouts.read_dataset(Path(path), MODALITIES).subjects[0]
    assert (subject.name, subject.grade, subject.patient) == ("Zoë 1", "HGG", "P 1")


def test_unused_columns_are_named():
    study = plan(sheet("a", "b", header=f"{HEADER},age", extra=",61"))
    assert study.notes == ["columns of sheet.csv that are not used: age"]


def test_too_many_subjects_are_refused_before_any_is_opened(monkeypatch):
    monkeypatch.setattr(layouts, "MAX_SUBJECTS", 2)
    assert refusal(sheet("a", "b", "c")) == "sheet.csv: has 3 subjects; the limit is 2"


def test_the_real_subjects_have_their_grades(shared):
    subjects = plan(shared / "data/brats", voxels=False).subjects.values()
    assert sorted(s.grade for s in subjects) == ["HGG"] * 9 + ["LGG"] * 4
    assert all(s.label for s in subjects)
