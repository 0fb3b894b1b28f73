import numpy as np

from howsure.radiomics.splits import draw_folds, draw_test_rows, number_patients


def test_the_papers_cohort_splits_as_in_the_paper():
    positive = np.arange(132) < 47
    test = draw_test_rows(np.arange(132), positive, 32 / 132, np.random.default_rng(0))
    assert test.sum() == 32
    assert positive[~test].mean() == 0.36


def test_a_patients_rows_stay_together_and_classes_are_spread_evenly():
    rng = np.random.default_rng(0)
    for _ in range(20):
        patients = number_patients(rng.integers(0, 40, 100))
        positive = patients % 3 == 0
        folds = draw_folds(patients, positive, 4, rng)
        for part in (folds, draw_test_rows(patients, positive, 0.3, rng)):
            assert len(set(zip(patients, part, strict=True))) == patients.max() + 1
        assert np.ptp([len(set(patients[positive & (folds == f)])) for f in range(4)]) <= 1
