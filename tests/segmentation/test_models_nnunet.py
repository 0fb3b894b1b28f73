from pathlib import Path

import numpy as np
import pytest
import torch
from small_models import (  # noqa: F401
    head,
    planned,
    predicted,
    sampler,
    scratch,
    write_nnunet,
    write_sheet,
)

from howsure.errors import InputError
from howsure.files import read_json, write_json

pytest.importorskip("nnunetv2")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

NNUNET = {"folder": "nnunet"}
CHANNELS = ["FLAIR", "T1w", "t1gd", "T2w"]
REGIONS = {"background": 0, "whole tumor": [1, 2, 3], "tumor core": [2, 3], "enhancing tumor": [3]}
TISSUES = {"background": 0, "edema": 1, "non-enhancing tumor": 2, "enhancing tumour": 3}
FILES = ["a_flair.nii", "a_t1.nii", "a_t1ce.nii", "a_t2.nii"]


def by_nnunet(files, fold=0, mirroring=True):
    """The probabilities (channel, x, y, z) of nnU-Net's own predictor."""
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

    predictor = nnUNetPredictor(use_mirroring=mirroring, device=torch.device("cpu"))
    predictor.initialize_from_trained_model_folder("nnunet", [fold])
    scans, about = predictor.plans_manager.image_reader_writer_class().read_images(files)
    found = predictor.predict_single_npy_array(scans, about, save_or_return_probabilities=True)
    return found[1].transpose(0, 3, 2, 1)


def assert_alike(ours, theirs):
    """nnU-Net blends in 16 bits, whose weights vanish at the corners of a window."""
    assert ours.shape == theirs.shape
    assert theirs.std() > 0.05
    assert np.quantile(np.abs(ours - theirs), 0.97) < 0.005


@pytest.mark.parametrize(
    ("spacing", "changes"),
    [
        ([-1, -1, 1], {}),
        ([1, 0.8, 5], {"spacing": [3.8, 1.1, 1.1]}),
        (
            [1, -1.5, 1],
            {"plans": {"transpose_forward": [1, 2, 0], "transpose_backward": [2, 0, 1]}},
        ),
        ([1, 1, 2], {"patch_size": [16, 32]}),
    ],
)
def test_regions_match_nnunets_own_prediction(spacing, changes):
    write_sheet(head(), affine=np.diag([*spacing, 1]))
    write_nnunet(CHANNELS, REGIONS, **changes)
    assert_alike(predicted(planned(NNUNET)), by_nnunet(FILES))


def test_a_reader_that_reorients_is_followed():
    write_sheet(head())
    write_nnunet(CHANNELS, REGIONS, plans={"image_reader_writer": "NibabelIOWithReorient"})
    assert_alike(predicted(planned(NNUNET)), by_nnunet(FILES)[:, ::-1, ::-1])


def test_classes_add_up_to_regions_whatever_the_coding_of_the_labels():
    write_sheet(head(), label=4 * (head()[0] > 300))
    write_nnunet(CHANNELS, TISSUES)
    study, classes = planned({**NNUNET, "mirroring": False}), by_nnunet(FILES, mirroring=False)
    assert study.regions["enhancing"] == [4]
    assert_alike(predicted(study), np.stack([classes[first:].sum(0) for first in (1, 2, 3)]))


def test_a_ct_model_names_the_modality_and_the_regions():
    write_sheet(head(1).round(-2) - 300, ["ct"])
    write_nnunet(["CT"], {"kidney": 2, "background": 0, "Liver": 1, "ignore": 3})
    study = planned(NNUNET)
    assert study.regions == {"liver": [1], "kidney": [2]}
    assert_alike(predicted(study), by_nnunet(["a_ct.nii"])[1:])


def test_folds_are_an_ensemble_and_dropout_can_be_inserted():
    write_sheet(head())
    write_nnunet(CHANNELS, REGIONS, folds=2)
    study = planned({**NNUNET, "insert_dropout": True})
    made, folds = sampler(study), [by_nnunet(FILES, fold) for fold in (0, 1)]
    maps = made.sample(study.cases["ensemble"], study.samples("ensemble"), 0, "a")
    assert_alike(maps["mean"].numpy(), np.mean(folds, 0))
    assert made.sample(study.cases["dropout_40"], 2, 0, "a")["variance"].max() > 0.001
    second = planned({**NNUNET, "folds": [1]})
    assert "ensemble" not in second.cases
    assert_alike(predicted(second), folds[1])


def test_mixed_orientations_need_the_models_own_and_then_give_one_result():
    write_sheet(head())
    write_sheet(head()[:, ::-1], affine=np.diag([1, -1, 1, 1]), name="b")
    write_nnunet(CHANNELS, REGIONS)
    with pytest.raises(InputError, match=r"a is LPS, b is RPS.*model\.orientation"):
        planned(NNUNET)
    study = planned({**NNUNET, "orientation": "LPS"})
    np.testing.assert_array_equal(predicted(study), predicted(study, "b")[:, ::-1])


def test_plans_are_part_of_the_digest_and_cannot_name_other_code():
    write_sheet(head())
    write_nnunet(CHANNELS, REGIONS)
    before, plans = planned(NNUNET).model.digest, read_json("nnunet/plans.json")
    Path("marker.py").write_text("open('mark', 'w').close()")
    for name in ("marker.Net", "torch.nn.modules.module.torch.load"):
        plans["configurations"]["tiny"]["architecture"]["network_class_name"] = name
        write_json("nnunet/plans.json", plans)
        assert planned(NNUNET).model.digest != before
        with pytest.raises(InputError, match=rf"names {name}.*trust_code"):
            predicted(planned(NNUNET))
    assert not Path("mark").exists()


def test_cascades_and_unfinished_folds_get_a_message():
    write_sheet(head())
    write_nnunet(CHANNELS, REGIONS, previous_stage="3d_lowres")
    with pytest.raises(InputError, match="second stage of a cascade"):
        predicted(planned(NNUNET))
    with pytest.raises(InputError, match=r"fold_3.*no such file"):
        planned({**NNUNET, "folds": [3]})
    Path("nnunet/fold_0/checkpoint_final.pth").unlink()
    with pytest.raises(InputError, match="checkpoint_best"):
        planned(NNUNET)
