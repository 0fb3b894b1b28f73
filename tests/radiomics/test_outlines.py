"""Other contours: how they are made, what is measured, and what they do to the light."""

import json
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from cohorts import planned, run, table
from scipy.special import expit
from scipy.stats import f_oneway

from howsure.errors import InputError
from howsure.radiomics import pages, scans, spread
from howsure.radiomics.assess import assess_outlines, assess_table
from howsure.radiomics.contour_tables import contour_tables
from howsure.radiomics.features import FEATURES, Extraction, Lesion
from howsure.radiomics.outlines import Outlines, measure_outlines, perturb_scan, without_specks
from howsure.radiomics.perturbation import Perturbation, perturbed, signed_distance
from howsure.radiomics.phantoms import draw_lesion
from howsure.radiomics.predictions import Predictions
from howsure.radiomics.saved import read_model

RECORD = scans.record(None, None)


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ball(radius, size=40):
    return np.linalg.norm(np.indices((size,) * 3) - (size - 1) / 2, axis=0) <= radius


def write_scan(name="a", flip=False):
    affine = np.diag([1, 1, 1.5, 1])
    affine[0] = (-1, 0, 0, 47) if flip else affine[0]
    files = [f"{name}_image.nii", f"{name}_mask.nii"]
    for file, voxels in zip(files, draw_lesion(np.random.default_rng(0), 0, 0), strict=True):
        nib.Nifti1Image(voxels[::-1] if flip else voxels, affine).to_filename(file)
    return scans.Scan(*files, None)


def outlines_of(own, *others):
    """Outlines in which every feature has the one value given."""
    found = [x if isinstance(x, str) else dict.fromkeys(FEATURES, x) for x in (own, *others)]
    return Outlines("<drawn>", found[0], found[1:], ["M0 0 1 1z"] * len(found), [0, 0, 1, 1])


def simple_model():
    """Its probability is expit(volume - 10), and a volume of 13 is green."""
    content = json.loads(Path(__file__).with_name("model_v1.json").read_text())
    Path("model.json").write_text(json.dumps(content | {"features": ["volume"]}))
    return read_model("model.json")


def test_signed_distance_is_to_the_voxels_faces():
    mask = np.zeros((3, 3, 8), bool)
    mask[..., :4] = True
    found = signed_distance(mask, np.array([1, 1, 2.0]))
    assert found[1, 1].tolist() == [-7, -5, -3, -1, 1, 3, 5, 7]


def test_a_flat_surface_moves_by_the_stated_millimetres_and_has_no_favourite_side():
    mask = np.zeros((60, 4, 4), bool)
    mask[:30] = True
    masks = np.array(list(perturbed(mask, np.full(3, 0.25), Perturbation(1000, mm=2))))
    shifts = (masks[:, :, 0, 0].sum(axis=1) - 30) * 0.25
    assert shifts.mean() == pytest.approx(0, abs=0.2)
    assert shifts.std() == pytest.approx(2, rel=0.07)
    assert np.abs(shifts).max() <= 6


def test_thick_slices_are_redrawn_but_never_added():
    mask = ball(8, 24)
    masks = np.array(list(perturbed(mask, np.array([1, 1, 3.0]), Perturbation(20, mm=2))))
    assert (masks != mask).any(axis=(1, 2, 3)).all()
    assert not masks[..., ~mask.any(axis=(0, 1))].any()


def test_contours_depend_on_the_seed_but_not_on_how_a_scan_is_named_or_stored():
    one, flipped, how = write_scan(), write_scan("b", flip=True), Perturbation(3)
    found = perturb_scan(one, Extraction(), how)
    assert found == perturb_scan(flipped, Extraction(), how)
    assert found.others != perturb_scan(one, Extraction(), how._replace(seed=1)).others


@pytest.mark.parametrize("extraction", [Extraction(), Extraction((2, 2, 2), (0, 90))])
def test_a_contour_that_hardly_moves_has_the_masks_own_features(extraction):
    scan = write_scan()
    found = perturb_scan(scan, extraction, Perturbation(1, mm=0.01))
    assert found.own == found.others[0] == scan.measure(extraction)
    assert perturb_scan(scan, extraction, Perturbation(0, mm=3)).own == found.own


def test_empty_tiny_and_scattered_contours_get_a_reason():
    image = np.random.default_rng(0).normal(size=(40, 40, 40))
    empty, tiny, specks = np.zeros((3, 40, 40, 40), bool)
    tiny[5, 5, 5:7] = specks[::3, ::3, ::3] = True
    lesion = Lesion(image, ball(8), np.eye(3), (0, 0, 0), image.shape)
    masks = map(without_specks, [empty, tiny, specks, ball(10) | tiny])
    *reasons, whole = measure_outlines(lesion, masks, Extraction(), "").others
    for word, reason in zip(("empty", "only 2 voxels", "specks"), reasons, strict=True):
        assert word in reason
    assert whole["voxel_volume"] == ball(10).sum()
    assert whole["percentile_90"] == np.percentile(image[ball(10)], 90)
    assert whole["maximum_diameter"] == pytest.approx(20, abs=1)


def test_repeatability_is_the_published_icc():
    # Shrout and Fleiss (1979), six targets and four judges: ICC(1,1) = 0.17.
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert spread.repeatability(np.array(ratings)[..., None]) == pytest.approx(0.17, abs=0.005)


def test_repeatability_follows_from_scipys_anova_with_unequal_groups():
    rng = np.random.default_rng(0)
    groups = [np.c_[rng.normal(rng.normal(), 1, n), np.full(n, 0.1)] for n in (2, 5, 9)]
    ratio, size = f_oneway(*(g[:, 0] for g in groups)).statistic, (16 - 110 / 16) / 2
    expected = [(ratio - 1) / (ratio + size - 1), np.nan]
    assert spread.repeatability(groups) == pytest.approx(expected, nan_ok=True)


def test_intervals_leave_out_what_could_not_be_measured():
    tables = contour_tables([("a", outlines_of(7, *range(41), "empty")), ("b", outlines_of("no"))])
    volume = tables["intervals"].query("feature == 'volume'").set_index("id")
    assert volume.loc["a", "value":].tolist() == pytest.approx([7, 1, 20, 39, 41])
    assert volume.loc["b", "contours"] == 0
    assert tables["samples"]["reason"].tolist()[-3:] == ["", "empty", "no"]
    assert tables["repeatability"]["icc"].isna().all()


@pytest.mark.parametrize(
    ("others", "light", "flipped", "unmeasured"),
    [
        ([12, 13, 14, 15], "green", 0, 0),
        ([8, 13, 14, 15], "amber", 0.25, 0),
        (["empty", 13, 14, 15], "amber", 0, 0.25),
        ([8, "empty", 14, 15], "red", 0.25, 0.25),
        (["empty"], "red", 0, 1),
    ],
)
def test_a_class_that_depends_on_the_contour_is_not_green(others, light, flipped, unmeasured):
    simple_model()
    row = assess_outlines("model.json", [("a", outlines_of(13, *others))], "pages").iloc[0]
    assert row[["light", "flipped", "unmeasured"]].tolist() == [light, flipped, unmeasured]
    assert ("depends on the contour" in row["reason"]) == bool(flipped)
    assert ("is sure enough" in row["reason"]) == (light == "green")
    page = Path("pages/a.html").read_text()
    assert f'<div class="box {light}">' in page
    assert "&lt;drawn&gt;" in page
    assert "nan" not in page[page.index("The other contours") : page.index("<caption>")]
    if risks := [expit(x - 10) for x in others if x != "empty"]:
        found = row[["risk_low", "risk_median", "risk_high"]].tolist()
        assert found == pytest.approx(np.percentile(risks, [2.5, 50, 97.5]))


def test_steady_contours_never_improve_a_light_and_an_empty_prediction_gets_none():
    simple_model()
    subjects = [("empty", outlines_of("is empty", 13)), ("far", outlines_of(99, 99, 99))]
    rows = assess_outlines("model.json", subjects, "pages")
    assert rows["light"].fillna("").tolist() == ["", "red"]
    assert rows["flipped"].tolist() == pytest.approx([np.nan, 0], nan_ok=True)


def test_a_subject_who_trained_the_model_gets_no_light():
    run(table().assign(split="train"))
    subjects = [("P003", outlines_of(1, 1)), ("other", outlines_of(1, 1))]
    rows = assess_outlines("model.json", subjects, "pages", "cross_validation.tsv")
    assert rows["light"].isna().tolist() == [True, False]


def test_a_clinical_feature_keeps_its_value_under_every_contour():
    saved = run(table())[0].saved
    saved = replace(saved, features=["age", "volume"])
    rows = pd.DataFrame({"id": ["a"], "split": "new", "outcome": "", "reason": ""})
    found = Predictions(saved, rows, np.array([[0.6, 90]]), {0: outlines_of(90, 70, 110)})
    expected = saved.model.risk.probability(np.array([[0.6, 70], [0.6, 110]]))
    assert found.spreads[0].probability == pytest.approx(expected)


def test_with_it_off_tables_pages_and_models_say_nothing_of_contours():
    predictions, _ = run(table())
    names = pages.write_patient_pages("pages", predictions, None, limit=1)
    assert predictions.table.columns[-1] == "light_patients"
    assert "contour" not in Path("pages", *names.values()).read_text()
    assert "perturbation" not in Path("model.json").read_text()


def test_perturbations_need_masks():
    with pytest.raises(InputError, match="perturbations` needs"):
        planned(table(), perturbations=5)
    run(table().assign(extraction=RECORD), patients=table(3, prefix="new"))
    with pytest.raises(InputError, match="--perturbations needs"):
        assess_table(read_model(Path("model.json")), Path("patients.csv"), perturbations=5)
    replace(read_model("model.json"), perturbation=Perturbation(5)).write("model.json")
    rows = assess_table(read_model(Path("model.json")), Path("patients.csv"))
    assert rows["reason"].str.contains("were not tried").all()
    assert rows["flipped"].isna().all()


def test_an_unmeasured_lesion_in_features_tsv_gets_no_light_from_its_age():
    data = table().rename(columns={"percentile_90": "age"}).assign(extraction=RECORD, reason="")
    new = data[:2].assign(id=["a", "b"], sphericity=[np.nan, 0.7], reason=["is empty", ""])
    rows = run(data, features=["sphericity", "age"], patients=new)[0].table[-2:]
    assert rows["light"].isna().tolist() == [True, False]
    assert rows["reason"].iloc[0] == "Not assessed: is empty"
