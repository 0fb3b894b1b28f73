"""The sentences follow the tables."""

import json

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("between", "itself", "verdict"),
    [
        (0.55, 0.97, "more than chance does"),
        (0.93, 0.97, "little more than two seeds do"),
        (0.20, 0.40, "The maps are noisy"),
        (0.55, np.nan, "could not be estimated"),
        (np.nan, 0.97, "No two cases could be compared"),
    ],
)
def test_cases_are_said_to_differ_only_beyond_their_noise(copy, between, itself, verdict):
    copy.change("tables/correlation_mean", r=lambda t: np.where(t.case_a == t.case_b, 1, between))
    copy.change("tables/noise_mean", r_repeat=itself)
    text = copy.rebuild()
    assert verdict in text
    assert ("more than chance" in text) == ("chance" in verdict)
    assert (f"median of {between:.2f}" in text) == (between > 0)
    assert "only 3 test subjects" in text


def test_subjects_are_counted_by_their_worst_light_and_missed_failures_are_told(copy):
    copy.change(
        "tables/subjects",
        subject=["a", "a", "b\tx", "b\tx", "c", "c"],
        region=["lesion", "centre"] * 3,
        light=["green", "green", "amber", "green", "green", "red"],
        expected_dice=[0.8, 0.9, 0.95, 0.85, 0.99, 0.3],
        dice=[0.5, 0.9, 0.9, 0.9, np.nan, 0.1],
    )
    text = copy.rebuild(images=False)
    assert "Of 3 test subjects, 1 is red, 1 amber and 1 green" in text
    assert "at c (centre, expected Dice 0.30) and b x (lesion, expected Dice 0.95)." in text
    assert "2 of 5 regions fell below a Dice of 0.7; of those, 1 is red, none amber and 1 g" in text


def test_greens_error_is_the_tables_and_is_flagged_above_its_limit(copy):
    copy.change("radiomics/lights", error=lambda t: np.where(t["set"] == "test", 0.31, 0.05))
    copy.change("radiomics/lights", patients=29)
    tested, validated = (line for line in copy.rebuild().splitlines() if "was wrong" in line)
    assert "5% of 29 patients" in validated
    assert "limit" not in validated
    assert "31% of 29 patients" in tested
    assert "above the limit of 20%" in tested


def test_a_model_no_better_than_chance_is_called_so(copy):
    path = copy.results / "radiomics/model.json"
    model = json.loads(path.read_text())
    model["light"]["auc"] |= {"value": 0.58, "low": 0.45, "high": 0.7}
    model["light"]["green_from"] = None
    path.write_text(json.dumps(model))
    text = copy.rebuild()
    assert "did not clearly beat chance (AUC 0.58" in text
    assert "was wrong" not in text


def test_the_methods_say_what_an_ensemble_was_used_for_and_how_ct_was_scaled(copy):
    copy.rebuild(images=False)
    assert "first member alone" not in copy.page.read_text()
    path = copy.results / "model/model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"members": 3}))
    copy.rebuild({"segmentation": {"model": {"preprocess": "zscore"}}}, images=False)
    for words in ("first member alone", "for CT is the whole scan", "ct [ct]"):
        assert words in copy.page.read_text()
