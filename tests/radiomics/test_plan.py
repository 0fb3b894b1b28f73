"""Users' tables and settings, as the workflow reads and checks them before any job."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from cohorts import planned, run, table

from howsure.errors import InputError


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def edited(column, row, value):
    frame = table().astype({column: object})
    frame.loc[row, column] = value
    return frame


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (table().drop(columns="sphericity"), {}, "has no column 'sphericity'"),
        (table().drop(columns="outcome"), {}, "has no column 'outcome'"),
        (table().assign(outcome=1), {}, "column 'outcome' has one class only"),
        (table(6), {}, "column 'outcome' leaves too few training patients"),
        (table(), {"neighbours": 40}, "42 in each class"),
        (
            table().assign(sphericity=0.1),
            {},
            r"'sphericity' is constant, 0.1, in all training rows",
        ),
        (table().assign(sphericity=np.nan), {}, "'sphericity' is empty"),
        (edited("sphericity", 5, "round"), {}, "column 'sphericity', row 7: 'round'"),
        (edited("sphericity", 5, "round"), {"features": 1}, "column 'sphericity', row 7"),
        (edited("id", 5, ""), {}, "column 'id' is empty in row 7"),
        (edited("outcome", 5, 2), {}, "more than two classes.*row 7"),
        (table(), {"positive": "high"}, "never holds 'high'"),
        (table(), {"features": 3}, "best 3, but there are 2"),
        (table(), {"features": ["outcome"]}, "is also the id, the outcome"),
        (table(), {"weights": {"age": 2}}, "'age', which is not named"),
        (table(), {"distance_light": [75, 50]}, "lower number first"),
        (table().assign(split="tset"), {}, "has 'tset' in rows 2, 3"),
        (table(), {"patients": table()[["id", "sphericity"]]}, "patients.csv.*'percentile_90'"),
        (table(), {"outcomes": table(prefix="q")}, "no id in column 'id'"),
    ],
)
def test_bad_input_is_named(data, settings, message):
    with pytest.raises(InputError, match=message):
        planned(data, **settings)


def test_all_problems_come_at_once():
    data = edited("sphericity", 5, "round").drop(columns="percentile_90").assign(outcome=0)
    with pytest.raises(InputError) as caught:
        planned(data, distance_light=[75, 50], patients="nowhere.csv")
    assert len(caught.value.problems) == 5


def test_a_split_column_is_followed_and_may_not_divide_a_patient():
    data = table().assign(Split=["Train"] * 60 + ["validation"] * 5 + ["TEST"] * 15)
    predictions, performance = run(data)
    assert predictions.table["id"].tolist() == data["id"][60:].tolist()
    assert [e["accuracy"].patients for e in performance.estimates.values()] == [60, 5, 15]
    data.loc[79, "id"] = "P000"
    with pytest.raises(InputError, match=r"'p000' in test and train \(rows 2, 81\)"):
        planned(data)


def test_repeated_patients_are_reported_and_never_straddle_the_split():
    data = pd.concat([table(), table(seed=1).assign(outcome=table()["outcome"])])
    predictions, performance = run(data)
    assert not set(predictions.table["id"]) & set(pd.read_table("cross_validation.tsv")["id"])
    assert performance.estimates["test"]["accuracy"].patients == len(predictions.table) / 2
    assert planned(data).notes[0].startswith("patients in several rows")


def test_the_order_of_rows_does_not_matter():
    first, second = (run(d)[0].table for d in (table(), table().sample(frac=1, random_state=0)))
    pd.testing.assert_frame_equal(first, second.sort_values("id", ignore_index=True))


def test_test_patients_have_no_say_in_the_model(tmp_path):
    data = table().assign(noise=np.arange(80) % 7, split=["train"] * 60 + ["test"] * 20)
    data.loc[3, "sphericity"] = np.nan
    run(data, features=2)
    before = (tmp_path / "model.json").read_text()
    data.loc[60:, "outcome"] ^= 1
    data.loc[60:, "noise"] = 1000 * data["outcome"]
    data.loc[60:, "sphericity"] = 50
    run(data, features=2)
    assert (tmp_path / "model.json").read_text() == before


@pytest.mark.parametrize(
    ("lows", "highs", "settings", "classes"),
    [
        (["Low", "Low", "LOW "], ["High", "High", "high"], {"positive": "HIGH"}, ["Low", "High"]),
        (["0.0"], ["1.0"], {}, ["0.0", "1.0"]),
        (["No"], ["Yes"], {"positive": True}, ["No", "Yes"]),
        (
            ["A", "AB"],
            ["B2", "B3"],
            {"positive": ["B2", "B3"], "negative": ["A", "AB"]},
            ["A/AB", "B2/B3"],
        ),
    ],
)
def test_outcomes_may_be_spelt_in_any_way(lows, highs, settings, classes):
    data, expected = table(), run(table())[0].table
    data["outcome"] = [(highs if y else lows)[i % len(lows)] for i, y in enumerate(data["outcome"])]
    found = run(data, **settings)[0].table
    assert found["probability"].tolist() == expected["probability"].tolist()
    assert found["model_class"].tolist() == [classes[int(c)] for c in expected["model_class"]]


def test_outcomes_are_joined_by_id_and_strays_are_reported():
    data = table()
    clinical = data[["id", "outcome"]].rename(columns={"id": "Patient"})[::-1][:-1]
    clinical = pd.concat([clinical, clinical[:1], pd.DataFrame({"Patient": ["x"], "outcome": [1]})])
    settings = {"outcomes": clinical, "outcomes_id": "Patient"}
    notes = planned(data.drop(columns="outcome"), **settings).notes
    assert [note.split(": ")[1] for note in notes] == ["p000", "x", "p079"]
    joined = run(data.drop(columns="outcome"), **settings)[0].table
    pd.testing.assert_frame_equal(joined, run(edited("outcome", 0, ""))[0].table)
    assert joined.loc[0, ["id", "split", "outcome"]].tolist() == ["p000", "new", ""]

    clinical.iloc[0, 1] ^= 1
    with pytest.raises(InputError, match=r"differs between rows 2, 81.*'p079'"):
        planned(data, **settings)


def test_diagnostics_and_clinical_columns_are_not_chosen_beside_pyradiomics_features():
    data = table().set_axis(
        ["id", "original_shape_Sphericity", "original_glcm_Idm", "outcome"], axis=1
    )
    data["diagnostics_Mask-original_VoxelNum"] = data["days to outcome"] = 9 * data["outcome"]
    assert set(run(data, features=2)[0].saved.features) == set(data.columns[1:3])
    assert planned(data, features=2).notes[0].endswith(": days to outcome")
    assert run(data, features=1, candidates=["*"])[0].saved.features == ["days to outcome"]


def test_patients_who_cannot_be_assessed_are_listed_and_the_rest_finish():
    data = table().assign(split=["train"] * 70 + ["test"] * 10)
    data.loc[[0, 70], ["sphericity", "percentile_90"]] = np.nan
    found = run(data, patients=table()[1:2].drop(columns="outcome"))[0].table.set_index("id")
    unlit = found[found["light"].isna()]
    assert unlit["split"].to_dict() == {"p000": "excluded", "p070": "test", "p001": "new"}
    assert "no value for sphericity" in unlit.loc["p070", "reason"]
    assert "a training patient has this id" in unlit.loc["p001", "reason"]
    assert found["light"].count() == 9


@pytest.mark.parametrize("features", [2, ["sphericity", "percentile_90"]])
@pytest.mark.parametrize(
    ("name", "id_column", "patients"),
    [("Temp_STS-TCIA.csv", "case_PatientID", 12), ("extracted_features.csv", "ID", 12)],
)
def test_real_pyradiomics_tables_run_unedited(shared, name, id_column, patients, features):
    predictions, performance = run(
        shared / "data/tables" / name,
        id=id_column,
        outcomes=shared / "data/sarcoma/clinical.csv",
        outcomes_id="Patient ID",
        outcome="LungMets",
        features=features,
    )
    assert all(
        name.startswith(("original_", "wavelet-", "log-")) for name in predictions.saved.features
    )
    assert performance.estimates["test"]["accuracy"].patients == patients
    assert predictions.table["light"].notna().all()


def test_a_truncated_training_scan_stops_the_model_before_any_job(tmp_path):
    cohort = table(12).assign(image=lambda f: f["id"] + ".nii.gz", split="train")
    voxels = np.random.default_rng(0).random((9, 9, 9))
    for name in cohort["image"]:
        nib.save(nib.Nifti1Image(voxels, np.eye(4)), name)
    cohort = cohort.assign(mask=cohort["image"]).drop(columns=["sphericity", "percentile_90"])
    planned(cohort).require_model()
    (tmp_path / "p003.nii.gz").write_bytes((tmp_path / "p003.nii.gz").read_bytes()[:3000])
    with pytest.raises(InputError, match=r"p003\.nii\.gz: is unreadable"):
        planned(cohort).require_model()
