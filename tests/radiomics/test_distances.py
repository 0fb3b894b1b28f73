import numpy as np
import pytest
from cohorts import draw
from scipy.spatial.distance import cdist
from scipy.stats import percentileofscore

from howsure.radiomics import distances
from howsure.radiomics.distances import Neighbours


def test_the_papers_worked_example():
    # Low-risk patients whose median distance to each other is the paper's 0.20, and a patient
    # at the paper's distances (0.21 and 0.99, before rounding) from each class.
    gaps = [0.1, 0.15, 0.2, 0.4, 0.6]
    low = [(10 * i, y) for i, gap in enumerate(gaps) for y in (0, -gap)]
    points = np.array([*low, (0.1, 1.0985), (5, 5)])
    positive = np.arange(12) >= 10
    space = Neighbours(points, positive, k=1)
    spacing = space.among_themselves(np.arange(12))
    assert distances.summary(spacing, positive)[0, 0, 2] == pytest.approx(0.20)

    distance, _ = space.query(np.array([[0.1, 0.1065]]))
    score = distances.scores(distance)
    assert distance.round(2).tolist() == [[0.21, 0.99]]
    assert 0.035 <= score[0, 0] < 0.045
    assert 4.755 <= score[0, 1] < 4.775
    assert not distances.final_class(score, called=np.array([True]))[0]
    percentile = distances.percentile(distance[:, 0], spacing[~positive, 0])
    assert distances.distance_light(percentile, (50, 75)).tolist() == ["amber"]


@pytest.mark.parametrize("width", [3, 8])
@pytest.mark.parametrize("k", [1, 3])
def test_distances_match_all_pairs_and_skip_a_patients_own_rows(k, width):
    points, positive = draw(60, width=width)
    new, patients = draw(12_000, seed=1, width=width)[0], np.arange(60) // 3
    space = Neighbours(points, positive, k)
    (found, nearest), spacing = space.query(new), space.among_themselves(patients)
    outer, inner = cdist(new, points, "cityblock"), cdist(points, points, "cityblock")
    inner[patients[:, None] == patients] = np.inf
    for c in (0, 1):
        members = np.flatnonzero(positive == c)
        assert np.allclose(found[:, c], np.sort(outer[:, members])[:, :k].mean(axis=1))
        assert spacing[:, c] == pytest.approx(np.sort(inner[:, members])[:, :k].mean(axis=1))
        assert nearest[:, c].tolist() == members[outer[:, members].argmin(axis=1)].tolist()


def test_zero_distances_and_ties_are_defined():
    score = distances.scores(np.array([[0.0, 2], [0, 0], [1, 1], [1, 1]]))
    assert score.tolist() == [[0, np.inf], [0, 0], [1, 1], [1, 1]]
    called = np.array([True, True, True, False])
    assert distances.final_class(score, called).tolist() == [False, True, True, False]


def test_percentile_counts_ties_half():
    among, values = np.array([3, 1, 2, 2, 5]), np.arange(7)
    expected = percentileofscore(among, values, kind="mean")
    assert distances.percentile(values, among) == pytest.approx(expected)


def test_both_cutoffs_are_amber():
    lights = distances.distance_light(np.array([49.9, 50, 75, 75.1]), (50, 75))
    assert lights.tolist() == ["green", "amber", "amber", "red"]
