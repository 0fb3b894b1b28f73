import threading
from contextlib import closing
from copy import deepcopy

import numpy as np
import pytest
import torch
from monai.losses import DiceLoss
from torch import nn
from torch.utils.checkpoint import checkpoint as checkpointed

from howsure.segmentation.data import phantoms
from howsure.segmentation.models.network import unet
from howsure.segmentation.training import loop, patches, team
from howsure.segmentation.training.loss import loss_of

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("patches"), []
    for seed in range(3):
        scans, labels = phantoms.phantom(np.random.default_rng(seed), enhancing=True)
        made.append(
            patches.PatchSource(scans.astype("f4"), labels[None] > 0, folder / f"{seed}.npy")
        )
    return made


def batch(sources, count, size, mirror=True, seed=0):
    rng = np.random.default_rng(seed)
    return patches.disguise_batch(patches.cut_batch(sources, count, size, mirror, rng), 4, rng)


def trained(sources, checkpoint, validate, cores):
    torch.manual_seed(0)
    net = nn.Sequential(
        nn.Conv3d(4, 16, 1), nn.BatchNorm3d(16), nn.Dropout3d(0.05), nn.ReLU(), nn.Conv3d(16, 1, 1)
    )
    schedule = loop.Schedule(300, batch=2, patch=16, mixed=False)
    history = loop.train(
        net,
        sources[:2],
        schedule,
        validate,
        mirror=True,
        seed=0,
        checkpoint=checkpoint,
        cores=cores,
    )
    return net.state_dict(), history


def test_training_learns_and_a_run_resumed_on_other_cores_ends_like_an_unbroken_one(
    sources, tmp_path
):
    calls = []

    def validate(net):
        calls.append(None)
        if len(calls) == 9:
            raise KeyboardInterrupt
        return {"dice": loop.validation_dice(net, sources[2:], 16)[0]}

    weights, history = trained(sources, tmp_path / "unbroken", validate, 1)
    (tmp_path / "broken").write_bytes((tmp_path / "unbroken").read_bytes()[:-9])
    assert history[-1]["dice"] > 0.7
    with pytest.raises(KeyboardInterrupt):
        trained(sources, tmp_path / "broken", validate, 3)
    resumed, resumed_history = trained(sources, tmp_path / "broken", validate, 2)
    assert len(calls) == 6 + 3 + 4
    assert resumed_history == history
    torch.testing.assert_close(resumed, weights, rtol=0, atol=0)


def test_the_parts_give_the_gradients_and_statistics_of_torchs_whole_batch(sources):
    torch.manual_seed(0)
    net = nn.Sequential(unet(4, 1), nn.BatchNorm3d(1, affine=False, momentum=None))
    for layer in net.modules():
        if isinstance(layer, nn.Dropout3d):
            layer.p = 0
    whole, (scans, truth) = deepcopy(net), batch(sources, 4, 32)
    wanted = loss_of(whole(scans), truth)
    wanted.backward()
    losses = []

    def loss(part, net, total):
        value = loss_of(net(scans[part, None]), truth[part, None], total, 4)
        losses.append(value)
        return value

    with team.single_threads(4) as pool:
        team.Team(net, 4, pool, threading.Semaphore(1)).backward(loss, [0])
    torch.testing.assert_close(sum(losses), wanted)
    torch.testing.assert_close(net.state_dict(), whole.state_dict())
    ours, torchs = ([p.grad for p in one.parameters()] for one in (net, whole))
    torch.testing.assert_close(ours, torchs, rtol=1e-3, atol=1e-4)


def gradients(net, sources, cores, steps=2):
    net, schedule = deepcopy(net), loop.Schedule(steps, batch=4, patch=64)
    assert len(list(loop.steps(net, sources, schedule, mirror=True, seed=0, cores=cores))) == steps
    return [parameter.grad for parameter in net.parameters()]


def test_the_unets_gradients_do_not_depend_on_the_cores(sources):
    net = unet(4, 1)
    torch.testing.assert_close(
        gradients(net, sources, 1), gradients(net, sources, 3), rtol=0, atol=0
    )


def test_a_network_that_checkpoints_its_activations_gets_the_right_gradients(sources, monkeypatch):
    class Frugal(nn.Sequential):
        def forward(self, scans):
            return checkpointed(super().forward, scans, use_reentrant=False)

    layers = nn.Conv3d(4, 1, 1), nn.BatchNorm3d(1)
    frugal = gradients(Frugal(*layers), sources, 2, 1)
    monkeypatch.setattr(loop, "PARTS", 1)
    torch.testing.assert_close(frugal, gradients(nn.Sequential(*layers), sources, 2, 1))


def test_an_error_in_one_part_is_raised_and_leaves_no_thread_waiting():
    def loss(part, net, total):
        return total(net(torch.ones(1 + (part == 2))))

    with team.single_threads(4) as pool, pytest.raises(RuntimeError, match="shapes"):
        team.Team(nn.Linear(1, 1), 4, pool, threading.Semaphore(2)).backward(loss, [0])


def test_the_loss_equals_monais_dice_plus_cross_entropy():
    torch.manual_seed(0)
    logits, truth = torch.randn(2, 3, 4, 4, 4).requires_grad_(), torch.rand(2, 3, 4, 4, 4).round()
    dice = DiceLoss(sigmoid=True, batch=True, smooth_nr=1, smooth_dr=1)
    wanted = dice(logits, truth) + nn.BCEWithLogitsLoss()(logits, truth)
    found = loss_of(logits, truth)
    torch.testing.assert_close(found, wanted)
    torch.testing.assert_close(
        *(torch.autograd.grad(64 * loss, logits) for loss in (found, wanted))
    )


@pytest.mark.parametrize("mirror", [False, True])
def test_augmented_patches_keep_their_regions_on_the_lesion(sources, mirror):
    scans, truth = batch(sources, 12, 32, mirror)
    flair, lesion = scans[:, 3], truth[:, 0].bool()
    assert flair[lesion].mean() > flair[~lesion & (flair != 0)].mean() + 1
    assert (flair[lesion] != 0).all()


@pytest.mark.parametrize("side", [64, 200])
def test_the_unets_gradients_are_sound_at_each_default_patch_size(sources, side):
    schedule, net = loop.Schedule.enough_for(9, side, CPU).fitted(None, 16, CPU), unet(4, 1)
    with closing(loop.steps(net, sources, schedule, mirror=True, seed=0, cores=2)) as steps:
        for _ in range(3):
            next(steps)
            assert all(parameter.grad.abs().max() < 100 for parameter in net.parameters())
