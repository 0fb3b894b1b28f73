"""Tables whose values would earn a light that they do not deserve."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cohorts import planned, run, table

from howsure import api
from howsure.errors import InputError
from howsure.radiomics.assess import assess_table
from howsure.radiomics.saved import read_model
from howsure.radiomics.value_checks import find_copied_rows, find_missing_code, find_training_rows


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("leak", ["followup_days", "1.5yearsurvival", "mean_survival"])
def test_a_column_that_is_not_named_as_an_image_feature_is_not_chosen(leak):
    cohort = table().assign(**{leak: lambda frame: frame["outcome"] * 900 + 3}, age=50, stage=2)
    assert set(run(cohort, features=2)[0].saved.features) == {"sphericity", "percentile_90"}
    with pytest.raises(InputError, match=r"radiomics\.candidates"):
        planned(cohort.drop(columns="sphericity"), features=2)


@pytest.mark.parametrize("candidate", ["sex", "stage"])
def test_a_candidate_that_is_text_or_in_the_outcomes_table_is_refused(candidate):
    outcomes = table()[["id", "outcome"]].assign(stage=2)
    with pytest.raises(InputError, match=f"has '{candidate}', but no numeric column"):
        planned(
            table().assign(sex="F"), outcomes=outcomes, features=1, candidates=["s*y", candidate]
        )


def test_rows_copied_under_new_ids_count_as_one_patient():
    cohort = table(40, prevalence=0.2)
    copies = [cohort.query("outcome == 1").assign(id=lambda f, n=n: f["id"] + n) for n in "abcd"]
    light = api.fit_light(pd.concat([cohort, *copies]), split=[1, 0])
    assert light.saved.model.auc.patients == 40
    assert light.saved.model.spacing.min() > 0


def test_patients_who_share_a_few_digits_stay_separate_and_are_assessed():
    cohort = table().round({"sphericity": 1, "percentile_90": -1})
    light = api.fit_light(cohort, split=[1, 0])
    assert light.saved.model.auc.patients == 80
    assert light.assess(cohort.assign(id=range(80)))["light"].notna().all()


def test_many_ordinal_ratings_do_not_identify_a_patient():
    ratings = np.random.default_rng(0).choice([1.0, 2, 3], (200, 12), p=[0.8, 0.1, 0.1])
    assert (find_copied_rows(ratings, ratings) == -1).all()


@pytest.mark.parametrize("column_count", [1, 2])
def test_standardised_whole_numbers_do_not_identify_a_patient(column_count):
    values = (np.random.default_rng(0).integers(20, 50, (200, column_count)) - 34.567) / 8.7654
    assert (find_copied_rows(values[150:], values[:150]) == -1).all()


def test_values_that_training_patients_share_identify_nobody():
    values = np.random.default_rng(0).normal(size=(100, 2))
    values[:3] = values[0]
    assert find_training_rows(values[:4], values[2:]).tolist() == [0, 1, 2, 3]
    assert find_training_rows(values[:4], values[1:]).size == 0


def test_a_second_code_for_missing_does_not_hide_the_first():
    assert find_missing_code(np.r_[np.linspace(40, 60, 50), -999, -999, -888]) == -999


def test_training_patients_are_recognised_by_their_values_under_other_ids():
    light = api.fit_light(table(), split=[1, 0])
    rows = light.assess(pd.concat([table(prefix="q")[:3].round(13), table(2, "n", seed=1)]))
    assert rows["light"].isna().tolist() == [True, True, True, False, False]
    assert "a training patient has exactly these" in rows["reason"][0]


def test_scores_that_separate_the_outcomes_perfectly_are_refused():
    cohort = table().assign(score=lambda frame: frame["outcome"] * 0.5 + np.linspace(0, 0.4, 80))
    with pytest.raises(InputError, match=r"'score' separates .* Give held-out scores"):
        planned(cohort, features=["score"])


@pytest.mark.parametrize("code", [-999, 9999, -99])
def test_a_code_for_missing_must_be_declared_and_then_reads_as_an_empty_cell(code):
    cohort, new = table(), table(5, "n", seed=1)
    cohort.loc[:3, "percentile_90"] = new.loc[0, "percentile_90"] = np.nan
    with pytest.raises(InputError, match=rf"holds {code}, .*missing_values` to \[{code}\]"):
        api.fit_light(cohort.fillna(code))
    api.fit_light(cohort.fillna(code), missing_values=[code]).save("model.json")
    actual = api.load_light("model.json").assess(new.fillna(code))
    pd.testing.assert_frame_equal(actual, api.fit_light(cohort).assess(new))
    assert api.fit_light(cohort.fillna(code), missing_values=[]).features


@pytest.mark.parametrize("labels", [("FALSE", "TRUE"), ("no", "Yes"), (-1, 1)])
def test_conventional_outcomes_need_no_positive(labels):
    cohort = table().assign(outcome=lambda frame: np.array(labels)[frame["outcome"]])
    expected = run(table())[0].table["probability"]
    assert run(cohort)[0].table["probability"].equals(expected)
    assert run(cohort, negative=labels[0])[0].table["probability"].equals(expected)


def test_outcomes_1_and_2_need_positive():
    with pytest.raises(InputError, match=r"Set `radiomics\.positive`"):
        planned(table().assign(outcome=lambda frame: frame["outcome"] + 1))


def test_a_mostly_missing_feature_is_not_chosen_and_cannot_be_named():
    cohort = table().assign(volume=lambda frame: frame["outcome"] * 9.0).astype({"volume": object})
    cohort.loc[cohort.index % 5 < 3, "volume"] = "#DIV/0!"
    cohort[["sphericity", "percentile_90"]] = table(separation=0)[["sphericity", "percentile_90"]]
    assert "volume" not in run(cohort, features=2, split=[1, 0])[0].saved.features
    with pytest.raises(InputError, match="'volume' is missing or an error in 48 of 80"):
        planned(cohort, features=["volume"], split=[1, 0])


def test_a_new_patients_formula_error_costs_only_their_light_under_any_header():
    run(table())
    Path("new.csv").write_text("ID,Sphericity,Percentile 90\na,0.7,#DIV/0!\nb,0.7,80\n")
    rows = assess_table(read_model("model.json"), Path("new.csv"))
    assert rows["light"].isna().tolist() == [True, False]
    assert "'Percentile 90' holds the error #DIV/0!" in rows["reason"][0]


def test_pyradiomics_settings_in_another_key_order_are_equal():
    column = "diagnostics_Configuration_Settings"
    light = api.fit_light(table().assign(**{column: "{'a': 1, 'b': None}"}))
    new = table(3, "n", seed=1).assign(**{column: "{'b': None, 'a': 1}"})
    assert light.assess(new)["light"].notna().all()


def test_an_option_that_a_config_cannot_hold_is_an_input_error():
    with pytest.raises(InputError, match="an option has type object"):
        api.fit_light(table(), model=object())


def test_pages_are_not_written_beside_other_patients_pages():
    run(table())
    for name, prefix in (("first.csv", "a"), ("second.csv", "b")):
        table(1, prefix, seed=1).to_csv(name)
    for _ in range(2):
        assess_table(read_model("model.json"), Path("first.csv"), pages=Path("pages"))
    with pytest.raises(InputError, match=r"holds other pages \(a000\.html\)"):
        assess_table(read_model("model.json"), Path("second.csv"), pages=Path("pages"))
    assert [path.name for path in Path("pages").iterdir()] == ["a000.html"]


def test_a_version_1_model_is_saved_again_with_its_cutoff_and_its_warning():
    api.load_light(Path(__file__).with_name("model_v1.json")).save("model.json")
    original, saved = map(api.load_light, (Path(__file__).with_name("model_v1.json"), "model.json"))
    assert saved.saved.model.green_cutoffs == original.saved.model.green_cutoffs != (None, None)
    assert "fit it again" in saved.verdict
