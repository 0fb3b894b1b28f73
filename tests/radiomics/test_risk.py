import numpy as np
import pytest
from cohorts import draw
from sklearn.feature_selection import f_classif
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from howsure.radiomics.risk import RiskModel, best_features


@pytest.mark.parametrize("separation", [0, 1, 50])
def test_matches_scikit_learn_with_gaps_and_with_separable_classes(separation):
    values, positive = draw(130, separation, width=4)
    values *= [0.01, 1, 100, 1e6]
    values[np.random.default_rng(1).random(values.shape) < 0.1] = np.nan
    steps = SimpleImputer(strategy="median"), StandardScaler(), LogisticRegression(tol=1e-10)
    expected = make_pipeline(*steps).fit(values[:100], positive[:100]).predict_proba(values[100:])
    model = RiskModel.fit(values[:100], positive[:100])
    assert model.probability(values[100:]) == pytest.approx(expected[:, 1], abs=1e-6)
    assert model.threshold == positive[:100].mean()


def test_best_features_are_those_of_the_f_test():
    values, positive = draw(100, 0.5, width=40)
    expected = np.argsort(-f_classif(values, positive)[0])[:5]
    assert best_features(values, positive, 5).tolist() == expected.tolist()


def test_near_copies_come_late_and_constant_or_empty_columns_last():
    values, positive = draw(100, 1.5)
    values = np.c_[np.full(100, 0.1), np.full(100, np.nan), positive + values[:, 0], values[:, 1]]
    values = np.c_[values, -3 * values[:, 2]]
    assert best_features(values, positive, 3).tolist() == [2, 3, 4]
