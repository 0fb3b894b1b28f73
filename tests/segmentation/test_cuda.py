"""CUDA against the CPU, within the tolerances of docs/clusters.md, and against itself."""

import numpy as np
import pytest
import torch
from gpu_cases import MEASURES, TOLERANCES, compare_maps
from small_models import (  # noqa: F401
    scratch,
    step,
    write_bundle,
    write_nnunet,
)
from torch import nn

from howsure import api
from howsure.errors import InputError
from howsure.images.grids import Grid
from howsure.segmentation.data import phantoms
from howsure.segmentation.models.model import Head, Network
from howsure.segmentation.models.network import unet
from howsure.segmentation.sampling import Sampler
from howsure.segmentation.training import loop, patches

pytestmark = [pytest.mark.cuda, pytest.mark.filterwarnings("ignore::DeprecationWarning")]

CUDA = torch.device("cuda")
SCANS, LABELS = phantoms.phantom(np.random.default_rng(0), enhancing=True)
SCAN = api.Scan(SCANS.astype("f4"), phantoms.AFFINE)
CASES = api.CASES | {
    "flip": {"name": "flip", "flip": {"axes": ["LR", "AP"]}},
    "gamma": {"name": "gamma", "gamma": {"log_gamma": 0.3}},
    "noise": {"name": "noise", "noise": {"std": 0.2}},
    "blur": {"name": "blur", "torchio": {"name": "RandomBlur"}},
}


def train_unet(directory, validate=lambda net: {}):
    regions = np.stack([LABELS > 0, np.isin(LABELS, [1, 4]), LABELS == 4])
    source = patches.PatchSource(SCAN.intensities, regions, directory / "patches")
    torch.manual_seed(0)
    net, schedule = unet().to(CUDA), loop.Schedule(150, batch=4, patch=32)
    checkpoint = directory / "checkpoint.pt"
    loop.train(net, [source], schedule, validate, mirror=True, seed=0, checkpoint=checkpoint)
    return net.cpu()


@pytest.fixture(scope="module")
def trained_unet(tmp_path_factory):
    return train_unet(tmp_path_factory.mktemp("training"))


def sample_maps(case, device, precision, *networks, **options):
    model = api.load_model(*networks, device=device, precision=precision, **options)
    assert model.network.device.type == device
    maps = api.sample(model, SCAN, case, samples=6)
    return {measure: getattr(maps, measure) for measure in MEASURES}


def assert_cuda_matches_cpu(case, *networks, **options):
    expected = sample_maps(case, "cpu", "float32", *networks, **options)
    assert expected["variance"].max() > 1e-6
    for precision, tolerance in TOLERANCES.items():
        actual = sample_maps(case, "cuda", precision, *networks, **options)
        agreement = compare_maps(actual, expected)
        assert agreement.is_within(tolerance), (precision, agreement)
        repeated = sample_maps(case, "cuda", precision, *networks, **options)
        assert all(np.array_equal(repeated[measure], actual[measure]) for measure in MEASURES)


@pytest.mark.parametrize("case", CASES)
def test_each_case_matches_the_cpu_and_repeats(trained_unet, case):
    assert_cuda_matches_cpu(CASES[case], trained_unet)


def test_windows_and_resampling_match_the_cpu(trained_unet):
    case = CASES["combined_low"] | {"dropout": 0.1}
    assert_cuda_matches_cpu(case, trained_unet, window=[32, 48, 32], spacing=[2.5, 3, 3])


def test_an_archive_exported_on_the_cpu_matches_the_cpu(trained_unet):
    example = torch.zeros(1, 4, 32, 48, 32)
    torch.export.save(torch.export.export(trained_unet.eval(), (example,)), "unet.pt2")
    assert_cuda_matches_cpu(CASES["bias_low"] | {"dropout": 0.1}, weights="unet.pt2")


def test_a_bundle_matches_the_cpu():
    transforms = [step("Spacingd", pixdim=[4, 4, 4]), step("NormalizeIntensityd")]
    write_bundle(["t1", "t1ce", "t2", "flair"], ["whole", "core", "enhancing"], transforms)
    assert_cuda_matches_cpu(CASES["bias_high"] | {"dropout": 0.2}, folder="bundle")


def test_an_nnunet_matches_the_cpu():
    pytest.importorskip("nnunetv2")
    labels = {"background": 0, "whole": [1, 2, 3], "core": [2, 3], "enhancing": [3]}
    write_nnunet(["t1", "t1ce", "t2", "flair"], labels, spacing=[5, 5, 5])
    case = CASES["bias_high"] | {"dropout": 0.2}
    assert_cuda_matches_cpu(case, folder="nnunet", insert_dropout=True)


def test_training_the_unet_repeats_through_a_resumed_run(trained_unet, tmp_path):
    def raise_interrupt(net):
        if (tmp_path / "checkpoint.pt").exists():
            raise KeyboardInterrupt
        return {}

    with pytest.raises(KeyboardInterrupt):
        train_unet(tmp_path, raise_interrupt)
    resumed = train_unet(tmp_path)
    torch.testing.assert_close(resumed.state_dict(), trained_unet.state_dict(), rtol=0, atol=0)


def test_133_classes_on_256_cubed_voxels_equal_the_closed_form():
    if torch.cuda.mem_get_info()[0] < 16e9:
        pytest.skip("needs 16 GB of free GPU memory")
    net, scans = nn.Conv3d(1, 133, 1), torch.rand(1, 256, 256, 256)
    expected = (scans[0, ::5, ::5, ::5, None] * net.weight.view(-1) + net.bias).softmax(-1)[
        ..., 132
    ]
    model = Network([net], Head(133, ((132,),), "softmax"), device=CUDA, preprocess=torch.clone)
    actual = Sampler(model, scans.numpy(), Grid((256,) * 3, np.eye(4))).plain
    torch.testing.assert_close(actual[0, ::5, ::5, ::5].cpu(), expected, rtol=1e-4, atol=0)


def test_a_network_that_exhausts_the_gpu_names_the_window_setting():
    net = nn.Sequential(nn.Upsample(scale_factor=80), nn.Conv3d(4, 3, 1))  # 1.6 TB
    with pytest.raises(InputError, match=r"model\.window"):
        api.sample(api.load_model(net, device="cuda"), SCAN, "bias_low")
