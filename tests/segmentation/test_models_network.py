"""Users' own networks, from the config to probabilities."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import expit, logit, softmax
from small_models import (  # noqa: F401
    LPS,
    head,
    planned,
    pointwise,
    predicted,
    sampler,
    saved,
    scratch,
    write_sheet,
)
from torch import nn

from howsure.errors import InputError
from howsure.files import read_json
from howsure.images.grids import Grid
from howsure.segmentation.models import windows
from howsure.segmentation.models.model import Head, Network
from howsure.segmentation.models.windows import slide
from howsure.segmentation.sampling import Sampler
from howsure.segmentation.steps import sample
from howsure.segmentation.steps.check_model import check_model

AFFINE = {"name": "affine", "affine": {"scales": [0.7, 0.8], "degrees": 30, "translation": 3}}


def linear(inputs=4, outputs=3, **keys):
    """A model of one 1 × 1 × 1 convolution, and that convolution in NumPy."""
    net = pointwise(inputs, outputs)
    weight, bias = net.weight.detach().numpy()[:, :, 0, 0, 0], net.bias.detach().numpy()
    model = {
        "factory": "small_models:pointwise",
        "arguments": {"inputs": inputs, "outputs": outputs},
        "weights": saved(net),
        **keys,
    }
    return model, lambda scans: np.tensordot(weight, scans, 1) + bias[:, None, None, None]


def zscored(scans):
    inside = scans[:, scans.any(0)]
    scores = np.zeros_like(scans)
    scores[:, scans.any(0)] = ((inside.T - inside.mean(1)) / inside.std(1, ddof=1)).T
    return scores


def body():
    """A synthetic CT: water, which is 0, and a bone, in air."""
    ct = np.full((1, 24, 24, 16), -1000, np.float32)
    ct[:, 5:19, 5:19] = 0
    ct[:, 8:12, 8:12] = 700
    return ct


def checked(study):
    sample._loaded.clear()
    sample._model.cache_clear()
    check_model({**study.model_check, "outputs": {"about": "model.json"}}, torch.get_num_threads())
    return read_json("model.json")


@pytest.mark.parametrize("count", [1, 2, 7])
def test_a_factory_with_arguments_takes_any_number_of_modalities(count):
    names = [f"echo{i}" for i in range(count)]
    write_sheet(scans := head(count), names)
    model, by_hand = linear(count)
    found = predicted(planned(model, modalities=names))
    np.testing.assert_allclose(found, expit(by_hand(zscored(scans))), atol=1e-5)


def test_modalities_and_regions_are_matched_by_name():
    write_sheet(scans := head())
    model, by_hand = linear(inputs=4)
    model |= {"inputs": ["T1c", "FLAIR", "T1", "T2w"], "outputs": ["TC", "Whole tumor", "ET"]}
    study = planned(model)
    assert list(study.regions) == ["whole", "core", "enhancing"]
    expected = expit(by_hand(zscored(scans[[1, 3, 0, 2]])))[[1, 0, 2]]
    np.testing.assert_allclose(predicted(study), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("outputs", "sums"),
    [
        (None, [[1, 2, 3], [1, 3], [3]]),
        ([0, 4, 2, 1], [[1, 2, 3], [1, 3], [1]]),
        (["background", "edema", "necrosis", "enhancing tumour"], [[1, 2, 3], [2, 3], [3]]),
    ],
)
def test_softmax_classes_add_up_to_regions(outputs, sums):
    write_sheet(scans := head())
    model, by_hand = linear(4, 4, activation="softmax")
    classes = softmax(by_hand(zscored(scans)), 0)
    found = predicted(planned({**model, "outputs": outputs}, labels="brats"))
    np.testing.assert_allclose(found, [classes[each].sum(0) for each in sums], atol=1e-5)


def test_an_organ_includes_the_class_of_a_tumour_that_its_labels_include():
    write_sheet(head())
    model = linear(4, 3, activation="softmax")[0] | {"outputs": ["background", "tumour", "liver"]}
    study = planned(model, labels={"liver": [1, 2], "tumour": [2]})
    assert study.model.settings["sums"] == [[1, 2], [1]]


@pytest.mark.parametrize("preprocess", ["zscore", "none", {"clip": [-100, 300]}, "scale.py:mine"])
def test_ct_gets_the_stated_preprocessing_in_water_too(preprocess):
    Path("scale.py").write_text("def mine(scans):\n    return scans.numpy() / 500 + 1\n")
    write_sheet(ct := body(), ["CT"])
    model, by_hand = linear(1, 1, preprocess=preprocess)
    scaled = {
        "zscore": (ct - ct.mean()) / ct.std(ddof=1),
        "none": ct,
        "scale.py:mine": ct / 500 + 1,
    }.get(str(preprocess), (ct.clip(-100, 300) + 100) / 400)
    found = predicted(planned(model, modalities=["CT"], labels={"bone": [1]}))
    np.testing.assert_allclose(found, expit(by_hand(scaled)), atol=1e-5)


def test_what_a_move_brings_into_a_ct_is_air_and_not_water():
    net, inputs = pointwise(1, 1), []
    net.register_forward_pre_hook(lambda _, given: inputs.append(given[0][0, 0]))
    model = Network([net], Head.one_for_each(1), preprocess=lambda scans: scans, ct=[0])
    list(Sampler(model, body(), Grid((24, 24, 16), LPS)).predictions(AFFINE, 3, 0, "a"))
    for moved in inputs:
        assert moved[::23, ::23, ::15].max() == pytest.approx(-1000)
        assert moved[24:].max() == pytest.approx(-1000)
        assert (moved > -500).sum() < 0.6 * (body() > -500).sum()


def test_ct_is_never_scaled_like_mri_by_default():
    write_sheet([*body(), *body()], ["ct", "image"])
    model, rest = linear(1, 1)[0], {"labels": {"bone": [1]}, "cases": [AFFINE]}
    with pytest.raises(InputError, match=r"ct is CT.*preprocess"):
        planned(model, modalities=["ct"], **rest)
    with pytest.raises(InputError, match=r"image looks like CT.*model\.ct"):
        checked(planned(model, modalities=["image"], **rest))
    stated = planned({**model, "ct": ["image"], "preprocess": "none"}, modalities=["image"], **rest)
    assert checked(stated)["modalities"] == ["image"]


def test_a_network_runs_at_its_own_spacing_and_maps_come_back_in_place():
    scan = np.ones((1, 30, 20, 12), np.float32)
    scan[:, 4:10, 11:17, 2:6] = 9
    affine = np.array([[0, -2, 0, 0], [0, 0, 3, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
    write_sheet(scan, ["t2"], affine)
    net = pointwise(1, 1)
    net.load_state_dict({"weight": torch.ones(1, 1, 1, 1, 1), "bias": torch.tensor([-4.0])})
    model = linear(1, 1, preprocess="none", spacing=[1, 1.5, 1.5])[0] | {"weights": saved(net)}
    study = planned(model, modalities=["t2"], labels={"lesion": [1]})
    assert sampler(study)._unperturbed[1] == (40, 24, 20)
    assert np.mean((predicted(study) > 0.5) != (scan > 5)) < 0.004


@pytest.mark.parametrize("window", [(8, 8, 8), (64, 64, 64), (32, 7, 1), (1, 1, 14)])
def test_windows_cover_every_voxel(window):
    write_sheet(scans := head())
    model, by_hand = linear(window=list(window))
    np.testing.assert_allclose(predicted(planned(model)), expit(by_hand(zscored(scans))), atol=1e-5)


def test_windows_of_any_size_blend_to_the_volume_itself():
    rng = np.random.default_rng(0)
    for shape, window in rng.integers(1, 12, (30, 2, 3)).tolist():
        batch = torch.rand(1, 2, *shape)
        torch.testing.assert_close(
            slide(lambda b: b[0], batch, window, rng.uniform(0, 0.6)), batch[0]
        )


def test_a_large_scan_gets_windows_by_itself(monkeypatch):
    monkeypatch.setattr(windows, "AT_ONCE", 20**3)
    monkeypatch.setattr(windows, "WINDOW", 18)
    net, shapes, scans = pointwise(), [], head(shape=(40, 30, 12))
    net.register_forward_pre_hook(lambda _, given: shapes.append(given[0].shape[2:]))
    model = Network([net], Head.one_for_each(3), pad_to=4)
    found = Sampler(model, scans, Grid(scans.shape[1:], LPS)).plain
    assert shapes == [(20, 20, 12)] * 6
    torch.testing.assert_close(found, net(torch.tensor(zscored(scans))).sigmoid())


@pytest.mark.parametrize(
    ("side", "channel_count", "expected"),
    [(256, 64, None), (256, 133, [192] * 3), (256, 400, [128] * 3), (128, 133, None)],
)
def test_windows_are_chosen_by_voxels_times_channels(side, channel_count, expected):
    assert windows.choose_window([side] * 3, channel_count, 16) == expected


def test_many_classes_get_windows_and_are_resized_in_chunks(monkeypatch):
    net, element_counts, scans = pointwise(outputs=12), [], head(shape=(24, 24, 16))
    net.register_forward_hook(lambda *call: element_counts.append(call[2].numel()))

    def predict():
        model = Network([net], Head.one_for_each(12), pad_to=4, spacing=(0.9, 1, 1))
        return Sampler(model, scans, Grid(scans.shape[1:], LPS)).plain

    expected = predict()
    monkeypatch.setattr(windows, "MAX_ELEMENTS", 50_000)
    torch.testing.assert_close(predict(), expected)
    assert element_counts[0] > 50_000 >= max(element_counts[1:])


def test_a_constant_model_is_certain_out_to_the_corners():
    net, scans = pointwise(), head()
    nn.init.zeros_(net.weight)
    nn.init.constant_(net.bias, logit(0.75))
    model = Network([net], Head.one_for_each(3), window=(16, 16, 8), spacing=(1.5, 0.8, 1))
    maps = Sampler(model, scans, Grid(scans.shape[1:], LPS)).sample(AFFINE, 4, 0, "a")
    np.testing.assert_allclose(maps["mean"], 0.75, atol=1e-6)
    assert maps["entropy"].max() == 0
    assert maps["variance"].max() < 1e-12


def test_several_weights_add_an_ensemble_case_with_a_sample_for_each():
    write_sheet(scans := head())
    members = []
    for index in range(3):
        model, by_hand = linear()
        Path(model["weights"]).rename(f"{index}.pt")
        members.append(expit(by_hand(zscored(scans))))
    model["weights"] = ["0.pt", "1.pt", "2.pt"]
    study = planned(model, cases=[AFFINE])
    assert list(study.cases) == ["affine", "ensemble"]
    job = study.sampling("a", "ensemble")
    maps = sampler(study).sample(job["case"], job["samples"], 0, "a")
    np.testing.assert_allclose(maps["mean"], np.mean(members, 0), atol=1e-5)
    np.testing.assert_allclose(maps["variance"], np.var(members, 0), atol=1e-5)
    mixed = planned(model, cases=[{**AFFINE, "ensemble": True}])
    assert [mixed.samples(case) for case in mixed.cases] == [50]


@pytest.mark.parametrize(
    ("model", "rest", "message"),
    [
        ({}, {"cases": [{"name": "e", "ensemble": True}]}, "needs several weights"),
        ({"weights": ["weights.pt", "weights.pt"]}, {}, "are the same"),
        ({"weights": ["weights.pt", "absent.pt"]}, {}, "absent.pt: no such file"),
        ({"outputs": ["whole", "core", "other"]}, {"labels": "brats"}, "no region enhancing"),
        ({"outputs": ["WT", "whole", "core"]}, {}, "repeat a name"),
        ({"inputs": ["t2", "adc"]}, {"modalities": ["t2", "t1"]}, "cannot be matched"),
        ({"folds": [1], "weights": None}, {}, "`segmentation.model.folds` does not apply"),
        ({"factory": None}, {}, "needs a `factory`"),
        ({"preprocess": {"clip": [5, 1]}}, {}, "low, high"),
        ({"preprocess": "absent.py:scale"}, {}, "no such file or module"),
        ({"ct": ["pet"]}, {}, "no modality"),
        ({"folder": "."}, {}, "neither a MONAI bundle"),
        ({"weights": None, "activation": "softmax"}, {}, "activation` needs `weights`"),
        ({"weights": None, "preprocess": "none"}, {}, "preprocess` needs `weights`"),
        ({"weights": None, "spacing": [1, 1, 1]}, {}, "spacing` needs `weights`"),
        ({"weights": None, "ct": ["t1"]}, {}, "training is for MRI"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_any_job(model, rest, message):
    write_sheet(head())
    with pytest.raises(InputError, match=message):
        planned(linear()[0] | model, **rest)


def test_a_network_that_gives_probabilities_gets_no_second_sigmoid():
    write_sheet(scans := head())
    Path("nets.py").write_text(
        "from torch import nn\n"
        "def clipped():\n    return nn.Sequential(nn.Conv3d(4, 3, 1), nn.Hardtanh(0, 1))\n"
    )
    net = nn.Sequential(pointwise(), nn.Hardtanh(0, 1)).requires_grad_(False)
    model = {"factory": "nets.py:clipped", "weights": saved(net)}
    with pytest.raises(InputError, match="activation to none"):
        checked(planned(model, cases=[AFFINE]))
    found = predicted(planned({**model, "activation": "none"}))
    np.testing.assert_allclose(found, net(torch.tensor(zscored(scans))), atol=1e-5)
    with pytest.raises(InputError, match="gives no probabilities"):
        predicted(planned(linear(activation="none")[0]))


def test_faults_of_a_network_show_when_it_is_tried():
    write_sheet(head())
    with pytest.raises(InputError, match="gives 2 channels, but 3 are expected"):
        checked(planned(linear(4, 2)[0], cases=[AFFINE]))
    with pytest.raises(InputError, match="given 4 modalities"):
        checked(planned(linear(2)[0], cases=[AFFINE]))
    with pytest.raises(InputError, match="unexpected keyword argument 'depth'"):
        checked(planned(linear(arguments={"depth": 1})[0]))


def test_nan_stops_the_run_and_names_the_subject_and_the_case():
    write_sheet(head())
    model, net = linear()[0], pointwise()
    nn.init.constant_(net.bias, torch.nan)
    study = planned({**model, "weights": saved(net)}, cases=[AFFINE])
    with pytest.raises(InputError, match="subject a: the network returned NaN"):
        checked(study)
    with pytest.raises(InputError, match="subject a, case affine: the network returned NaN"):
        sample.sample({**study.sampling("a", "affine"), "outputs": {}}, torch.get_num_threads())


def test_the_digest_follows_all_that_changes_a_prediction_and_nothing_else():
    write_sheet(head() - 200)
    Path("own.py").write_text("def scale(scans):\n    return scans\n")
    model = linear(preprocess="own.py:scale")[0]

    def digest(**changes):
        return planned(model | changes).model.digest

    first = digest()
    changed = [
        digest(arguments={"inputs": 4}),
        digest(weights=saved(pointwise(), "other.pt")),
        digest(weights_key="ema"),
        digest(activation="softmax"),
        digest(outputs=["core", "whole", "enhancing"]),
        digest(preprocess={"clip": [0, 1]}),
        digest(preprocess={"clip": [0, 2]}),
        digest(ct=["t1"]),
        digest(spacing=[1, 1, 2]),
        digest(window=[8, 8, 8]),
        digest(orientation="RAS"),
        digest(pad_to=8),
        digest(output_index=0),
        digest(precision="auto"),
    ]
    model["weights"] = str(Path("weights.pt").rename("moved.pt"))
    Path("own.py").write_text("def scale(scans):\n    return scans  # as they are\n")
    assert digest() == first
    Path("own.py").write_text("def scale(scans):\n    return scans / 2\n")
    assert len({first, *changed, digest()}) == len(changed) + 2


def test_describing_a_model_imports_no_torch():
    code = "import sys, howsure.segmentation.models.description; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
