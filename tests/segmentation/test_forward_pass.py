"""Networks and inputs that would silently give other maps than the user's model does."""

from pathlib import Path

import numpy as np
import pytest
import torch
from small_models import (  # noqa: F401
    LPS,
    head,
    planned,
    pointwise,
    predicted,
    saved,
    scratch,
    small,
    write_sheet,
)
from torch import nn

from howsure import api
from howsure.errors import InputError

SCAN = api.Scan(head(), LPS)


class Wrapped(nn.Module):
    def __init__(self, function):
        super().__init__()
        torch.manual_seed(0)
        self.net, self.function = small(), function

    def forward(self, scans):
        return self.function(self.net, scans)


def sample_mean(net, **options):
    model = api.load_model(net, precision="float32", **options)
    return api.sample(model, SCAN, "dropout_15", 3).mean


@pytest.mark.parametrize("get_alias", [lambda scans: scans[:, :], lambda scans: scans.data])
def test_a_network_that_changes_its_input_gives_the_maps_of_one_that_does_not(get_alias):
    in_place = Wrapped(lambda net, scans: net(get_alias(scans).sub_(0.5)))
    expected = sample_mean(Wrapped(lambda net, scans: net(scans - 0.5)))
    np.testing.assert_array_equal(sample_mean(in_place), expected)


def test_dropout_that_ignores_evaluation_mode_is_refused():
    with pytest.raises(InputError, match=r"draws random numbers.*training=self\.training"):
        sample_mean(Wrapped(lambda net, scans: net(nn.functional.dropout(scans, 0.1))))


def test_of_several_heads_the_only_full_size_one_is_taken_or_the_user_must_choose():
    expected = sample_mean(Wrapped(lambda net, scans: net(scans)))
    auxiliary_first = Wrapped(lambda net, scans: (scans[..., ::2], net(scans)))
    np.testing.assert_array_equal(sample_mean(auxiliary_first), expected)
    both_full_size = Wrapped(lambda net, scans: [scans[:, :3] + 1, net(scans)])
    np.testing.assert_array_equal(sample_mean(both_full_size, output_index=1), expected)
    with pytest.raises(InputError, match=r"outputs \[0, 1\] .*model\.output_index"):
        sample_mean(both_full_size)


@pytest.mark.parametrize(("low", "high"), [(0.3, 0.9), (0, 0.001)])
def test_probabilities_of_any_range_are_not_taken_for_logits(low, high):
    with pytest.raises(InputError, match="activation to none"):
        sample_mean(Wrapped(lambda net, scans: low + (high - low) * net(scans).sigmoid()))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_compiled_network_gives_the_maps_of_the_original():
    net = small()
    np.testing.assert_array_equal(
        sample_mean(torch.compile(net, backend="eager")), sample_mean(net)
    )


def test_a_case_with_a_dropout_of_0_is_refused():
    with pytest.raises(InputError, match="dropout"):
        api.sample(api.load_model(small()), SCAN, {"name": "none", "dropout": 0})


def test_files_of_one_name_in_two_directories_each_run_their_own_code(monkeypatch):
    sources = {
        "net/same.py": "from helpers import make",
        "net/helpers.py": "from small_models import pointwise as make",
        "prep/same.py": "def scale(scans):\n    from helpers import GAIN\n    return scans * GAIN",
        "prep/helpers.py": "GAIN = 0.001",
    }
    for name, source in sources.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(source)
    monkeypatch.syspath_prepend(Path("net").resolve())  # as for a script in that directory
    write_sheet(scans := head())
    net = pointwise()
    model = {
        "factory": "net/same.py:make",
        "preprocess": "prep/same.py:scale",
        "weights": saved(net),
    }
    expected = net(torch.tensor(scans) * 0.001).sigmoid().detach()
    np.testing.assert_allclose(predicted(planned(model)), expected, atol=1e-6)


@pytest.mark.parametrize(
    "convert", [lambda ct: ct + 1024, lambda ct: (ct + 1000) / 1500, lambda ct: ct / ct.std()]
)
def test_a_ct_that_is_not_in_hounsfield_units_is_named(convert):
    ct = np.where(head(1) > 0, head(1), -1000)
    write_sheet(ct, ["ct"], name="right")
    write_sheet(convert(ct), ["ct"], name="wrong")
    model = {"factory": "small_models:pointwise", "weights": saved(pointwise())}
    assert planned(model | {"preprocess": "none"}, modalities=["ct"])
    assert planned(model | {"preprocess": {"clip": [0, 80]}}, modalities=["ct"])
    with pytest.raises(InputError, match=r"^wrong_ct\.nii: .* not in Hounsfield units"):
        planned(model | {"preprocess": {"clip": [-175, 250]}}, modalities=["ct"])


def test_nan_inside_the_label_is_refused_and_nan_around_the_head_is_not():
    scans, label = head(), np.zeros(head().shape[1:])
    label[8:11, 8:11, 5:8] = 4
    write_sheet(np.where(scans > 0, scans, np.nan), label=label, name="right")
    scans[2, label > 0] = np.nan
    write_sheet(scans, label=label, name="wrong")
    with pytest.raises(InputError, match=r"^wrong_t2\.nii: is NaN in 100% of the labelled"):
        planned({"weights": saved(small())})
