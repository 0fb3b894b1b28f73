import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from cohorts import run, table

from howsure.errors import InputError
from howsure.radiomics import scans
from howsure.radiomics.assess import assess_table
from howsure.radiomics.saved import read_model

MODEL, NEW = Path("model.json"), Path("patients.csv")


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def new_patients():
    return table(4, seed=1).assign(id=["007", "1e5", "NA", "=1+1"]).drop(columns="outcome")


def test_gives_what_the_workflow_gives_and_keeps_ids_as_typed():
    settings = {"neighbours": 2, "weights": {"Sphericity": 3}, "distance_light": [20, 40]}
    expected = run(table(), patients=new_patients(), **settings)[0].table[-4:]
    found = assess_table(read_model(MODEL), NEW)
    pd.testing.assert_frame_equal(found, expected.reset_index(drop=True))
    assert found["id"].tolist() == ["007", "1e5", "NA", "=1+1"]


def test_a_table_of_only_unassessable_patients_is_listed():
    run(table())
    NEW.write_text("id,sphericity,percentile_90\na,,\n")
    found = assess_table(read_model(MODEL), NEW, pages=Path("pages"))
    assert found["light"].isna().all()
    assert "no value for sphericity" in Path("pages/a.html").read_text()


def test_ids_stay_out_of_the_model_unless_asked_for():
    run(table(prefix="secret"))
    content = json.loads(MODEL.read_text())
    assert "secret" not in MODEL.read_text()
    assert "feature values" in content["notice"]
    assert content["training"]["values"][0] == sorted(content["training"]["values"][0])
    run(table(prefix="secret"), keep_ids=True)
    training = json.loads(MODEL.read_text())["training"]
    own = table(prefix="secret").set_index("id").loc[training["ids"], "sphericity"]
    assert training["values"][0] == own.tolist()


def test_a_version_1_model_gives_the_answers_worked_by_hand():
    model = Path(__file__).with_name("model_v1.json")
    NEW.write_text("id,size\na,13\n")
    row = assess_table(read_model(model), NEW).iloc[0]
    # (13 - 10) / 2 = 1.5 deviations; the nearest of each class are at 9 and 12.
    assert row["probability"] == pytest.approx(0.9525741)
    assert row["distance_negative":"score_positive"].tolist() == [2, 0.5, 8, 0.125]
    assert row[["final_class", "distance_light", "light"]].tolist() == ["high", "green", "green"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:200], "is not a whole model.json"),
        (lambda text: text.replace('"format_version": 2', '"format_version": 3'), "version 3"),
        (lambda text: text.replace('"sd"', '"spread"'), "is damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(change, message):
    run(table(), patients=new_patients())
    MODEL.write_text(change(MODEL.read_text()))
    with pytest.raises(InputError, match=message):
        assess_table(read_model(MODEL), NEW)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"extraction": scans.record(None, None)}, {"extraction": scans.record([1, 1, 1], None)}),
        (
            {"diagnostics_Configuration_Settings": "{'normalize': False}"},
            {"diagnostics_Configuration_Settings": "{'normalize': True}"},
        ),
    ],
)
def test_features_made_another_way_are_refused(ours, theirs):
    run(table().assign(**ours), patients=new_patients().assign(**ours))
    new_patients().assign(**theirs).to_csv(NEW, index=False)
    with pytest.raises(InputError, match="row 2 were made another way"):
        assess_table(read_model(MODEL), NEW)


@pytest.mark.parametrize("record", ["", scans.record(None, None).replace("v1", "v0")])
def test_images_are_refused_where_the_models_features_cannot_be_repeated(record):
    run(table().assign(extraction=record))
    NEW.write_text("id,image,mask\na,a.nii,b.nii\n")
    with pytest.raises(InputError, match="made another way"):
        assess_table(read_model(MODEL), NEW)


def test_radiomics_imports_no_torch():
    modules = ", ".join(f"howsure.radiomics.{m}" for m in ("plan", "study", "pages", "lesions"))
    code = f"import sys, {modules}; print({{'torch', 'monai', 'sklearn'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
