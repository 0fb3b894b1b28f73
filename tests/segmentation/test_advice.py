"""Choosing a case, and a light for each subject."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from howsure.segmentation.analysis import quality, recommendation
from howsure.segmentation.analysis.holdout import Roles
from howsure.segmentation.steps.review import review
from howsure.segmentation.summaries import Summaries


def test_the_best_allowed_case_is_chosen_with_those_that_tie():
    rng = np.random.default_rng(0)
    scores = rng.random((20, 1, 1)) + np.array([[0, 0, 0, 0], [0.1, 0.5, 0.3, 0.299]])
    scores += rng.normal(0, 0.02, scores.shape)
    choice = recommendation.choose(scores, np.array([True, False, True, True]))
    assert (choice.measure, sorted(choice.cases)) == (1, [2, 3])
    assert len(recommendation.choose(scores[:1], np.ones(4, bool)).cases) == 4
    assert recommendation.choose(scores * np.nan, np.ones(4, bool)) is None


def test_paired_intervals_equal_scipys():
    differences = np.random.default_rng(0).normal(size=7)
    wanted = stats.ttest_1samp(differences, 0).confidence_interval()
    np.testing.assert_allclose(recommendation.paired_interval(differences), wanted)
    corrected = stats.ttest_1samp(differences, 0).confidence_interval(1 - 0.05 / 168)
    np.testing.assert_allclose(recommendation.paired_interval(differences, 168), corrected)


def test_disruptive_cases_are_flagged_with_their_cause():
    spread, likeness, change = np.array([[0.1, 5, 0.1], [0.9, 0.9, 0.9], [0, 0, -0.3]])[
        :, None, None
    ]
    flags = recommendation.disruptions(spread, likeness, change)
    assert flags == ["", "spreads uncertainty over the image", "lowers the Dice"]


def test_agreement_of_a_cube_by_hand():
    cube = np.zeros((8, 8, 8), bool)
    cube[2:6, 2:6, 2:6] = True
    steps = np.where(cube, 75, 1).ravel()  # a background of 0.01 does not count
    steps[:16] = 100
    soft = quality.soft_dice(cube.ravel(), steps, 0.01)
    assert soft == pytest.approx(2 * 48 / (64 + 48 + 16))
    assert quality.agreement(cube, [soft, 1], []) == pytest.approx((soft + 1) / 2 * 3 / 4)
    assert quality.sample_dice(64, [np.array([64, 32])], [np.array([32, 24])]) == pytest.approx(0.5)


def test_an_empty_prediction_is_never_expected_to_be_good():
    assert quality.agreement(np.zeros((4, 4, 4), bool), [1], [np.array([0, 0, 0, 9])]) == 0.375


def test_a_volumes_range_holds_the_plain_volume_and_ignores_one_wild_case():
    cases = [np.arange(101.0), np.arange(101.0), np.arange(101.0) * 1000]
    assert quality.volume_range(120, cases) == pytest.approx([5, 120])


def test_the_power_is_recovered_and_is_1_with_too_few_patients():
    agreement = np.random.default_rng(0).uniform(0.4, 1, 300)
    patients = np.arange(300)
    assert quality.fit_power(agreement, agreement**2, patients) == pytest.approx(2, abs=0.03)
    assert quality.fit_power(agreement, agreement**2, patients % 8) == 1


def test_widened_intervals_hold_nine_volumes_in_ten():
    rng, held = np.random.default_rng(0), []
    ranges = np.tile([19.0, 21.0], (20, 1))
    for _ in range(400):
        true = 20 * rng.lognormal(0, 0.4, 20)
        low, high = quality.Widening.fit(ranges[1:], true[1:], np.arange(19))(ranges[0])
        held.append(low <= true[0] <= high)
    assert np.mean(held) == pytest.approx(0.9, abs=0.04)
    assert quality.Widening.fit(ranges, true, np.arange(20) % 8).margin is None


def test_repeating_one_patients_visit_does_not_change_the_interval():
    ranges, true = np.tile([19.0, 21.0], (40, 1)), np.linspace(21, 40, 12)
    rows = np.r_[np.zeros(28, int), np.arange(12)]
    repeated = quality.Widening.fit(ranges, true[rows], rows)
    assert repeated == quality.Widening.fit(ranges[:12], true, np.arange(12))
    assert repeated(ranges[0])[1] == pytest.approx(40)


def test_risk_coverage_by_hand():
    risks = quality.risk_coverage(np.array([0.1, 0.9, 0.5]), np.array([0.4, 1, 0.8]))
    assert risks == pytest.approx([0, 0.1, 0.8 / 3])


def reviewed(folder, agreement, dice, validation, unseen=True, empty_indices=()):
    names = [f"s{index:03d}" for index in range(len(dice))]
    for name, a, d in zip(names, agreement, dice, strict=True):
        (folder / name).mkdir(exist_ok=True)
        volume = 0 if names.index(name) in empty_indices else 9
        volumes = {"volume": [volume], "volume_range": [[8, 10]], "true_volume": [9 * d]}
        np.savez(folder / name / "n.npz", agreement=[a], sample_dice=[a], dice=[[d]], **volumes)
    roles = Roles(np.arange(len(dice)) < validation, ~np.isnan(dice), np.array(names))
    outputs = {name: folder / f"{name}.tsv" for name in ("subjects", "lights")}
    trust = {"good_dice": 0.7, "max_error": 0.2, "confidence": 0.9, "unseen": unseen}
    review(Summaries([folder / name / "n.npz" for name in names]), roles, ["core"], trust, outputs)
    return pd.read_csv(outputs["subjects"], sep="\t", index_col="subject")


@pytest.mark.parametrize("validation", [0, 30])
def test_a_subjects_own_label_changes_neither_its_light_nor_its_expected_dice(tmp_path, validation):
    agreement = np.random.default_rng(0).uniform(0.6, 1, 40)
    dice = agreement**1.3
    before = reviewed(tmp_path, agreement, dice, validation)
    dice[-1] = 0
    after = reviewed(tmp_path, agreement, dice, validation)
    columns = ["expected_dice", "light", "volume_low", "volume_high"]
    assert after.loc["s039", columns].tolist() == before.loc["s039", columns].tolist()
    assert len(before) == 40 - validation
    assert before["expected_dice"].is_monotonic_increasing
    assert set(before["light"]) >= {"green", "red"}


@pytest.mark.parametrize("dice", [[0.99] * 6, [np.nan] * 6, [0.99, 0.3] * 20])
def test_agreement_alone_earns_no_green(tmp_path, dice):
    table = reviewed(tmp_path, np.full(len(dice), 0.99), np.array(dice), 0)
    assert set(table["light"]) == {"amber"}


@pytest.mark.parametrize(("unseen", "light"), [(True, "green"), (False, "amber")])
def test_subjects_that_may_have_trained_the_network_are_no_evidence(tmp_path, unseen, light):
    table = reviewed(tmp_path, np.full(30, 0.99), np.full(30, 0.95), 0, unseen)
    assert set(table["light"]) == {light}
    assert (table["expected_dice"] < 0.99).tolist() == [unseen] * 30
    assert set(table["volume_interval"]) == {"conformal" if unseen else "samples only"}
    assert set(table["calibrated_on"]) == {29 if unseen else 0}


def test_two_labelled_subjects_fit_nothing_and_keep_their_order(tmp_path):
    table = reviewed(tmp_path, [0.3, 0.42], np.array([0.03, 0.6]), 0)
    assert table["expected_dice"].tolist() == [0.3, 0.42]


def test_an_empty_prediction_is_red_and_says_how_often_that_was_wrong(tmp_path):
    agreement, dice = np.full(21, 0.5), np.r_[0, 1, 1, np.full(18, 0.95)]
    row = reviewed(tmp_path, agreement, dice, 20, empty_indices=[0, 1, 2, 20]).iloc[0]
    assert row[["light", "expected_dice"]].tolist() == ["red", 0.5]
    assert row["reason"].startswith("nothing was predicted; that was wrong in 2 of 3 held-out")


def test_no_visit_is_judged_by_the_same_patients_label():
    labelled, patients = np.array([1, 0, 1, 1, 0], bool), np.array(list("aabcd"))
    folds = list(Roles(np.zeros(5, bool), labelled, patients).folds())
    assert sum(served.astype(int) for _, served in folds).tolist() == [1] * 5
    assert not any(set(patients[teachers]) & set(patients[served]) for teachers, served in folds)
