"""`segmentation.contours` is checked before any work."""

import numpy as np
import pytest
from cohorts import run, table
from small_models import head, scratch, write_sheet  # noqa: F401

from howsure import settings
from howsure.errors import InputError
from howsure.planning import make_plans
from howsure.radiomics import scans

MEASURED = table().assign(extraction=scans.record(None, None))


def planned(**contours):
    for name in "abc":
        write_sheet(head(), name=name, label=np.full(head().shape[1:], 4))
    part = {
        "data": "sheet.csv",
        "split": [1, 1, 1],
        "contours": {"model": "model.json", **contours},
    }
    return make_plans(settings.complete({"segmentation": part}))


def test_every_wrong_key_is_listed_at_once():
    with pytest.raises(InputError) as error:
        planned(region="liver", modality="ct", case="other")
    expected = ["region` is liver", "modality` is ct", "case` is other", "model.json"]
    for words, problem in zip(expected, error.value.problems, strict=True):
        assert words in problem


def test_with_no_model_the_other_keys_do_not_matter():
    assert planned(model=None, region="liver").contours is None


@pytest.mark.parametrize(
    ("data", "keys", "message"),
    [
        (table(), {}, "not measured from images"),
        (MEASURED.assign(age=range(80)), {"features": ["sphericity", "age"]}, "'age'"),
        (MEASURED, {"modality": "CT"}, "intensities of CT"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(data, keys, message):
    run(data, **keys)
    with pytest.raises(InputError, match=message):
        planned()


@pytest.mark.parametrize(
    ("keys", "noted"),
    [
        ({"modality": "T1Gd"}, False),
        ({"modality": "CT", "features": ["sphericity"]}, False),
        ({}, True),
    ],
)
def test_the_modality_matters_only_for_intensities(keys, noted):
    run(MEASURED, **keys)
    assert any("radiomics.modality" in note for note in planned().notes) == noted
