import nibabel as nib
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from howsure.radiomics.features import Extraction
from howsure.radiomics.lesions import features_of
from howsure.radiomics.phantoms import COHORT_IDS, NEW_IDS, write_cohort
from howsure.tables import read_table


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    write_cohort(folder, seed=0)
    return folder


def test_the_cohort_has_the_papers_size_and_says_that_it_is_synthetic(folder):
    cohort, new = read_table(folder / "cohort.csv"), read_table(folder / "patients.csv")
    assert (len(cohort), cohort.text("outcome").count("1")) == (132, 47)
    assert (*cohort.text("id"), *new.text("id")) == COHORT_IDS + NEW_IDS
    assert new.find("outcome") is None
    assert all(name.startswith("synthetic_") for name in COHORT_IDS + NEW_IDS)


def test_no_lesion_is_cut_by_its_images_edge(folder):
    for name in COHORT_IDS + NEW_IDS:
        mask = np.asarray(nib.load(folder / f"{name}_mask.nii.gz").dataobj)
        assert mask.sum() == mask[1:-1, 1:-1, 1:-1].sum() > 1000


def test_the_classes_overlap_as_real_ones_do(folder):
    cohort = read_table(folder / "cohort.csv")
    pairs = zip(cohort.text("image"), cohort.text("mask"), strict=True)
    found = [features_of(folder / image, folder / mask, Extraction()) for image, mask in pairs]
    x = np.array([[one["sphericity"], one["percentile_90"]] for one in found])
    x, y = (x - x.mean(0)) / x.std(0), cohort.numbers(["outcome"])[:, 0] == 1
    assert x[y, 0].mean() < 0 < x[y, 1].mean()  # high risk is less round, and brighter
    risk = cross_val_predict(LogisticRegression(), x, y, cv=4, method="predict_proba")[:, 1]
    assert 0.75 <= np.mean((risk >= y.mean()) == y) <= 0.85


@pytest.mark.parametrize("seed", [0, 1])
def test_the_seed_alone_decides_every_byte(folder, tmp_path, seed):
    write_cohort(tmp_path, seed)
    same = [path.read_bytes() == (tmp_path / path.name).read_bytes() for path in folder.iterdir()]
    assert sum(same) == (len(same) if seed == 0 else 1)  # patients.csv holds only names
