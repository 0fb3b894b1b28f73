"""Finding GPUs and choosing the device, with a mock nvidia-smi."""

import pytest
import torch

from howsure.errors import InputError
from howsure.segmentation.models import gpus
from howsure.segmentation.models.devices import choose_device, use_device

TWO = "echo 'GPU 0: H100 (UUID: GPU-a0)'; echo 'GPU 1: H100 (UUID: GPU-a1)'"
MIG = """echo 'GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-a0)
  MIG 3g.20gb     Device  0: (UUID: MIG-b0)
  MIG 3g.20gb     Device  1: (UUID: MIG-b1)'"""
NONE = "echo No devices found.; exit 6"
BROKEN = "echo Failed to initialize NVML: Driver/library version mismatch; exit 18"
without_cuda = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def make(smi=None, named=None, files=()):
        if smi:
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{smi}\n")
            (tmp_path / "nvidia-smi").chmod(0o755)
        for name in files:
            (tmp_path / name).touch()
        monkeypatch.setattr(gpus, "_DEVICES", tmp_path)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", named or "")
        if named is None:
            monkeypatch.delenv("CUDA_VISIBLE_DEVICES")

    choose_device.cache_clear()
    yield make
    choose_device.cache_clear()


@pytest.mark.parametrize(
    ("smi", "named", "expected"),
    [
        (TWO, None, ["0", "1"]),
        (MIG, None, ["MIG-b0", "MIG-b1"]),
        (TWO, "2,1,0", ["2", "1"]),
        (TWO, "1", ["1"]),
        (TWO, "GPU-a1, MIG-b2", ["GPU-a1", "MIG-b2"]),
        (TWO, "1,-1,0", ["1"]),
        (TWO, "", []),
        (TWO, "NoDevFiles", []),
        (BROKEN, None, []),
    ],
)
def test_only_gpus_within_cuda_visible_devices_are_used(machine, smi, named, expected):
    machine(smi, named)
    assert gpus.list_gpus(2) == expected


@pytest.mark.parametrize(
    ("setup", "torch_count", "limit", "expected"),
    [
        ({}, 3, 2, ["0", "1"]),
        ({"named": "4,6"}, 2, 8, ["4", "6"]),
        ({"named": "0"}, 0, 2, []),
        ({"files": ["nvidia0"]}, 2, 1, ["0"]),
    ],
)
def test_without_nvidia_smi_the_gpus_are_those_that_torch_counts(
    machine, monkeypatch, tmp_path, setup, torch_count, limit, expected
):
    machine(**setup)
    mock_torch = f"class cuda:\n    device_count = lambda: {torch_count}"
    (tmp_path / "torch.py").write_text(mock_torch)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert gpus.list_gpus(limit) == expected


@without_cuda
@pytest.mark.parametrize(
    "setup",
    [
        {},
        {"named": "0"},
        {"smi": NONE, "files": ["nvidia0"]},
        {"smi": TWO, "named": ""},
        {"smi": BROKEN, "named": "-1"},
        {"files": ["nvidiactl"]},
    ],
)
def test_with_no_sign_of_a_gpu_auto_is_the_cpu_and_cuda_an_error(machine, setup):
    machine(**setup)
    assert choose_device().type == "cpu"
    with pytest.raises(InputError, match="the device is set to cuda"):
        choose_device("cuda")


@without_cuda
@pytest.mark.parametrize(
    ("setup", "sign"),
    [
        ({"smi": TWO}, "nvidia-smi lists a GPU"),
        ({"smi": TWO, "named": "1"}, "nvidia-smi lists a GPU"),
        ({"smi": BROKEN}, "version mismatch"),
        ({"files": ["nvidia3"]}, "nvidia3 exists"),
    ],
)
def test_an_unusable_gpu_is_an_error_until_the_cpu_is_chosen(machine, monkeypatch, setup, sign):
    machine(**setup)
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(InputError, match=f"{sign}.*a CPU build.*segmentation.device to cpu"):
        choose_device()
    assert use_device("cpu").type == choose_device().type == "cpu"


def test_a_driver_that_is_too_old_is_named(machine, monkeypatch):
    def ones(*shape, device):
        raise RuntimeError("The NVIDIA driver on your system is too old.\nCompile with …")

    machine(TWO)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch, "ones", ones)
    with pytest.raises(InputError, match=r"is too old\. Check .* supports CUDA 13\.0"):
        choose_device()


@pytest.mark.cuda
def test_a_working_gpu_is_chosen():
    assert choose_device().type == choose_device("cuda").type == "cuda"
