from dataclasses import replace

import numpy as np
import pytest
from cohorts import draw
from scipy.spatial.distance import cdist

from howsure.radiomics.model import Options, train


def trained(values, positive, **options):
    return train(values, positive, np.arange(len(values)), Options(**options), 0).model


@pytest.fixture(scope="module")
def model():
    return trained(*draw(300, 1.2))


def test_error_rises_from_green_to_red_and_is_as_shown(model):
    values, positive = draw(20_000, 1.2, seed=1)
    result = model.assess(values)
    errors = {c: (result.called != positive)[result.light == c].mean() for c in model.errors}
    assert errors["green"] < 0.15 < errors["amber"] < errors["red"]
    assert (result.light == "green").mean() > 0.3
    for colour, rate in model.errors.items():
        assert rate.interval[0] < errors[colour] < rate.interval[1]


def test_a_stricter_limit_gives_fewer_greens(model):
    values = draw(1000, 1.2, seed=1)[0]
    loose, strict = (
        m.assess(values).light == "green" for m in (model, trained(*draw(300, 1.2), max_error=0.1))
    )
    assert strict.sum() < loose.sum()
    assert loose[strict].all()


@pytest.mark.parametrize("prevalence", [0.1, 0.5])
def test_features_chosen_from_noise_earn_no_green(prevalence):
    # Chosen outside the folds, they would. At 10%, so would always answering "low risk".
    for seed in range(4):
        model = trained(*draw(100, 0, seed, 500, prevalence), choose=5)
        assert not model.has_green
        assert set(model.assess(model.values).light) == {"red"}


def test_copies_of_a_patient_do_not_vouch_for_each_other():
    values, positive = draw(30, 0, width=100)
    rows = np.arange(30).repeat(5)
    model = train(values[rows], positive[rows], rows, Options(choose=5), 0).model
    assert not model.beats_chance
    assert model.spacing.min() > 0
    assert sum(rate.count for rate in model.errors.values()) == pytest.approx(30)


def test_empty_space_is_red_however_sure_the_model(model):
    result = model.assess(np.array([[2.0, 2], [9, 9]]))
    assert result.probability[1] > 0.999
    assert result.empty_space.tolist() == [False, True]
    assert result.light.tolist() == ["green", "red"]


def test_green_never_contradicts_the_neighbours_or_rests_on_a_missing_value(model):
    values = draw(2000, 1.2, seed=1)[0]
    values[::2, 1] = np.nan
    result = model.assess(values)
    green = result.light == "green"
    assert green[1::2].any()
    assert not green[::2].any()
    assert (result.called == result.final)[green].all()


def test_the_threshold_itself_is_positive(model):
    values = np.array([[0.5, 0.5]])
    risk = replace(model.risk, threshold=model.risk.probability(values)[0])
    assert replace(model, risk=risk).assess(values).called[0]


def test_units_do_not_matter(model):
    values, positive = draw(300, 1.2)
    new = draw(200, seed=1)[0]
    scaled, plain = trained(values * [1e-3, 1e3] + 7, positive), model.assess(new)
    result = scaled.assess(new * [1e-3, 1e3] + 7)
    assert result.scores == pytest.approx(plain.scores)
    assert result.light.tolist() == plain.light.tolist()


@pytest.mark.parametrize("weights", ["equal", "model", (3, 1, 0.5)])
def test_distances_are_weighted_manhattan_in_training_deviations(weights):
    values, positive = draw(60, width=3)
    new = draw(10, seed=1, width=3)[0]
    model = trained(values, positive, weights=weights)
    sizes = np.abs(model.risk.coefficients)
    factors = {"equal": 1, "model": sizes / sizes.mean()}.get(weights, weights) / values.std(axis=0)
    expected = cdist(new, values[positive], "cityblock", w=factors).min(axis=1)
    assert model.assess(new).distances[:, 1] == pytest.approx(expected)
