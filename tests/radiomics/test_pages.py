import re
from pathlib import Path

import numpy as np
import pytest
from cohorts import run, table
from scipy.special import logit

from howsure.radiomics import figures, pages
from howsure.radiomics.plane import Plane


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(data, limit=1, **settings):
    predictions, performance = run(data, **settings)
    names = pages.write_patient_pages("pages", predictions, performance, limit)
    pages.write_index("index.html", predictions, performance, names, {})
    return [Path("pages", name).read_text() for name in names.values()]


def test_a_page_gives_the_prediction_then_the_light_and_the_nearest_patients():
    data = table(200).assign(split="train")
    twin = data.loc[
        (data["percentile_90"] - 125).abs().add(1e3 * (data["sphericity"] > 0.6)).idxmin()
    ]
    new = twin.to_frame().T.assign(id="new", percentile_90=twin["percentile_90"] + 0.01)
    assert twin["id"] not in written(data, patients=new.drop(columns="outcome"))[0]
    (page,) = written(data, patients=new.drop(columns="outcome"), keep_ids=True)
    order = [
        "research use only",
        "Step 1",
        "High risk",
        "Step 2",
        ">green<",
        "suggests",
        twin["id"],
    ]
    places = [page.index(text) for text in order]
    assert places == sorted(places)
    assert re.search(r"\d+% of \d+ \(\d+% to \d+%\)", page)


def test_a_model_with_no_green_says_so():
    (page,) = written(table(separation=0))
    assert "has earned no green" in page
    assert "has earned no green" in Path("index.html").read_text()


def test_ids_stay_text_and_each_row_has_its_own_page():
    ids = ["<script>x</script>", "../up", "a", "A", "a", "a b", "a/b", "患者", "{x}" * 99]
    found = written(table(), limit=9, patients=table(9, seed=1).assign(id=ids))
    assert len({path.name.lower() for path in Path("pages").iterdir()}) == 9
    assert "&lt;script&gt;" in found[0]
    assert "<script" not in found[0] + Path("index.html").read_text()


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_drawn_boundary_is_the_models_for_any_number_of_features(count):
    predictions, performance = run(
        table().assign(third=np.arange(80) % 7), features=count, candidates=["*"]
    )
    risk = predictions.saved.model.risk
    (axes,) = figures.feature_space(predictions, performance).axes
    boundary = axes.collections[0].get_paths()[0].vertices
    if count == 3:
        assert "projection" in axes.get_xlabel()
        assert boundary[:, 0] == pytest.approx(logit(risk.threshold), abs=1e-3)
        places = Plane.of(predictions.saved).place(predictions.values)
        assert places[:, 0] == pytest.approx(logit(predictions.result.probability))
    else:
        assert risk.probability(boundary[:, :count]) == pytest.approx(risk.threshold, abs=1e-3)


def test_a_cohort_that_trains_whole_still_gets_its_tables_figures_and_index():
    assert written(table(), split=[1, 0]) == []
    predictions, performance = run(table(), split=[1, 0])
    assert predictions.table.empty
    assert set(performance.metrics_table()["set"]) == {"cross-validation"}
    assert all(draw(predictions, performance).axes for draw in figures.FIGURES.values())
