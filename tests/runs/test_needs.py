import numpy as np
import pytest
from snakemake.iocontainers import Wildcards
from subjects_on_disk import MODALITIES, plan, save, write_brats

from howsure.runs import needs

CASE = Wildcards(fromdict={"subject": "a", "case": "dropout_03"})


def study_needs(on_gpu=False, **changes):
    return needs.StudyNeeds(plan(voxels=False, **changes), lambda: on_gpu)


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_brats("data", *"abcdefghij")
    for name in [*MODALITIES, "seg"]:
        save(f"data/a/a_{name}.nii.gz", np.ones((100, 100, 100), np.uint8))


def test_needs_follow_the_voxels_regions_samples_and_device(data):
    usual, small = study_needs(), Wildcards(fromdict={"subject": "b", "case": "dropout_03"})
    for need in (usual.sampling, usual.subject, usual.contours):
        assert np.greater(need(CASE), need(small)).all()
    one_region = study_needs(labels={"whole": [1, 2, 4]})
    assert one_region.sampling(CASE).megabytes < usual.sampling(CASE).megabytes
    seconds = usual.sampling(CASE).seconds
    assert study_needs(samples=500).sampling(CASE).seconds == pytest.approx(10 * seconds, rel=0.1)
    assert study_needs(on_gpu=True).sampling(CASE).seconds < seconds / 10


def test_a_job_over_the_whole_study_needs_more_for_more_subjects(data):
    fewer = study_needs().whole(None)
    write_brats("data", *"klmnopqrst")
    assert np.greater(study_needs().whole(None), fewer).all()


def test_a_scan_may_be_a_folder_of_files(tmp_path):
    for name in "ab":
        (tmp_path / name).write_bytes(bytes(10**6))
    assert np.greater(needs.lesion(str(tmp_path)), needs.lesion(str(tmp_path / "a"))).all()


def test_each_retry_doubles_the_memory_and_triples_the_time():
    asked = needs.resources(lambda wildcards: needs.Need(megabytes=500, seconds=150))
    assert [asked["mem_mb"](None, attempt) for attempt in (1, 2, 3)] == [1500, 3000, 6000]
    assert [asked["runtime"](None, attempt) for attempt in (1, 2, 3)] == [4, 12, 36]
