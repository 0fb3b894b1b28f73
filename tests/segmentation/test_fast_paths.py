"""Each quick way of computing, against the plain one that torch has, in float32."""

import copy
import threading

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from howsure.images.grids import Grid
from howsure.segmentation.atlas import Atlas
from howsure.segmentation.models.network import unet
from howsure.segmentation.models.precision import use_reproducible_kernels
from howsure.segmentation.models.subpixel import SubPixel, use_subpixel
from howsure.segmentation.perturbations.geometry import affine_matrix, move_back
from howsure.segmentation.slabs import for_each

on_each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
)


@on_each_device
@pytest.mark.parametrize("seed", range(14))
def test_resampling_equals_grid_sample(seed, device):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.choice([1, 2, 7, 16, 17, 40], 3).tolist()) if seed else (240, 240, 155)
    volumes = torch.tensor(rng.random((1 + seed % 6, *shape)), dtype=torch.float32)
    draws = rng.uniform(0.8, 1.2, 3), rng.uniform(-45, 45, 3), rng.uniform(-1, 1, 3)
    move = affine_matrix(Grid(shape, np.eye(4)), *draws)
    found, seen = move_back(Atlas(volumes.to(device)), move, tuple(slice(0, n) for n in shape))

    places = np.moveaxis(np.indices(shape), 0, -1) @ move[:3, :3].T + move[:3, 3]
    grid = torch.tensor((2 * places + 1) / shape - 1).float().flip(-1)
    wanted = functional.grid_sample(volumes[None], grid[None], "bilinear", "border", False)[0]
    torch.testing.assert_close(found.cpu(), wanted, rtol=0, atol=1e-4 if seed else 5e-4)
    outside = grid.abs().amax(-1) - 1
    assert torch.equal(seen.cpu().bool()[outside.abs() > 1e-6], outside[outside.abs() > 1e-6] < 0)


@on_each_device
@pytest.mark.parametrize("seed", range(4))
def test_a_subpixel_layer_equals_the_transposed_convolution(seed, device):
    torch.manual_seed(seed)
    plain = nn.ConvTranspose3d(5, 1 + seed, 3, 2, 1, 1, bias=seed != 2)
    fast = copy.deepcopy(plain).to(device)
    use_subpixel(fast)
    assert isinstance(fast, SubPixel)
    scans = torch.randn(1 + seed % 2, 5, *torch.randint(1, 7, [3]).tolist())
    with torch.no_grad(), use_reproducible_kernels():
        torch.testing.assert_close(fast(scans.to(device)).cpu(), plain(scans), rtol=0, atol=2e-6)


def test_the_unet_keeps_its_weights_and_its_logits_and_can_still_be_trained():
    torch.manual_seed(0)
    plain, scans = unet().eval(), torch.randn(1, 4, 32, 16, 48)
    fast = copy.deepcopy(plain)
    use_subpixel(fast)
    assert sum(isinstance(layer, SubPixel) for layer in fast.modules()) == 1
    torch.testing.assert_close(fast.state_dict(), plain.state_dict(), rtol=0, atol=0)
    with torch.no_grad():
        wanted = plain(scans)
        torch.testing.assert_close(fast(scans), wanted, rtol=0, atol=1e-5)
        with torch.autocast("cpu", torch.bfloat16):
            torch.testing.assert_close(fast(scans).float(), wanted, rtol=0, atol=0.05)
    fast(scans).sum().backward()
    assert all(weight.grad.any() for weight in fast.parameters())


def test_slabs_get_one_thread_each_and_the_callers_threads_stay_as_they_were():
    before, seen = torch.get_num_threads(), []
    torch.set_num_threads(5)
    for_each(lambda _: seen.append(torch.get_num_threads()), range(20), torch.device("cpu"))
    later = threading.Thread(target=lambda: seen.append(torch.get_num_threads()))
    later.start()
    later.join()
    assert [*seen, torch.get_num_threads()] == [1] * 20 + [5, 5]
    torch.set_num_threads(before)
