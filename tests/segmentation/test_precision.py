"""float16's range, torch's global kernel flags, and the device of a network."""

import numpy as np
import pytest
import torch
from scipy.special import expit
from scipy.stats import zscore
from torch import nn

from howsure.images.grids import Grid
from howsure.segmentation.models.exported.archive import load_exported_network
from howsure.segmentation.models.model import Head, Network
from howsure.segmentation.sampling import Sampler

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
SHAPE = (16, 16, 16)
RAMP = np.linspace(0.01, 1, 16**3, dtype="f4").reshape(1, *SHAPE)


def make_sampler(net, scans, dtype=torch.float32, device="cpu"):
    model = Network(
        [net], Head.one_for_each(1), dtype, torch.device(device), preprocess=torch.clone
    )
    return Sampler(model, scans, Grid(SHAPE, np.eye(4)))


def make_threshold_network(peak, gain):
    """Logits of 8 × (intensity / peak − 0.9), through a hidden layer of intensity × `gain`."""
    hidden, output = nn.Conv3d(1, 1, 1, bias=False), nn.Conv3d(1, 1, 1)
    nn.init.constant_(hidden.weight, gain)
    nn.init.constant_(output.weight, 8 / (peak * gain))
    nn.init.constant_(output.bias, -7.2)
    return nn.Sequential(hidden, output)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("peak", "gain"),
    [(200_000, 1), (30_000, 3), (100, 1000), (1e-7, 1e4)],
    ids=["input overflows", "raw input", "hidden layer overflows", "input underflows"],
)
def test_values_outside_float16_give_the_float32_result(peak, gain, device):
    sampler = make_sampler(make_threshold_network(peak, gain), RAMP * peak, torch.float16, device)
    np.testing.assert_allclose(sampler.plain.cpu(), expit(8 * (RAMP - 0.9)), atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_normalised_input_takes_one_float16_pass(device):
    net, output_dtypes = make_threshold_network(1, 1), []
    net.register_forward_hook(lambda *call: output_dtypes.append(call[2].dtype))
    actual = make_sampler(net, RAMP, torch.float16, device).plain.cpu()
    np.testing.assert_allclose(actual, expit(8 * (RAMP - 0.9)), atol=0.005)
    assert output_dtypes == [torch.float16]


@pytest.mark.parametrize("is_exported", [False, True])
def test_group_norm_over_a_large_volume_equals_numpy(is_exported, tmp_path):
    scans = np.full((2, 160, 160, 96), 0.3, "f4")
    scans[:, 40:120, 40:120] += np.random.default_rng(0).standard_normal((2, 80, 80, 96), "f4")
    net = nn.GroupNorm(2, 2, eps=0)
    if is_exported:
        torch.export.save(
            torch.export.export(net, (torch.tensor(scans[None]),)), tmp_path / "n.pt2"
        )
        net = load_exported_network(tmp_path / "n.pt2")
    model = Network([net], Head.one_for_each(2), preprocess=torch.clone)
    actual = Sampler(model, scans, Grid(scans.shape[1:], np.eye(4))).plain
    np.testing.assert_allclose(
        actual, expit(zscore(scans.astype(float), axis=(1, 2, 3))), atol=1e-5
    )


def get_kernel_flags():
    cudnn = torch.backends.cudnn
    return (
        cudnn.benchmark,
        cudnn.deterministic,
        cudnn.allow_tf32,
        torch.get_float32_matmul_precision(),
    )


def test_a_training_scripts_kernel_flags_are_off_in_each_pass_and_then_restored(monkeypatch):
    net, flags = make_threshold_network(1, 1), set()
    net.register_forward_hook(lambda *_: flags.add(get_kernel_flags()))
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    torch.set_float32_matmul_precision("medium")
    try:
        make_sampler(net, RAMP).sample({"name": "b", "bias_field": {"coefficients": 1}}, 2, 0, "s")
        assert flags == {(False, True, False, "highest")}
        assert get_kernel_flags() == (True, False, True, "medium")
    finally:
        torch.set_float32_matmul_precision("highest")


class WithExtraState(nn.Identity):
    def get_extra_state(self):
        return {"version": 2}

    def set_extra_state(self, state):
        pass


@pytest.mark.parametrize("net", [nn.Identity(), WithExtraState()])
def test_a_network_without_tensors_gets_the_chosen_device(net):
    device = torch.device("meta")
    assert Network([net], Head.one_for_each(1), device=device).device == device
