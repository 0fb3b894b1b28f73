import copy
from dataclasses import replace

import baseline
import numpy as np
import pytest
import torch
import torchio as tio
from torch import nn

from howsure import settings
from howsure.errors import InputError
from howsure.images.grids import Grid
from howsure.segmentation.atlas import Atlas
from howsure.segmentation.data import phantoms
from howsure.segmentation.models.model import Head, Network
from howsure.segmentation.perturbations import cases, geometry
from howsure.segmentation.samples import LEVELS, MISSING
from howsure.segmentation.sampling import Sampler

CASES = {case["name"]: case for case in settings.complete()["segmentation"]["cases"]}
GRID = Grid(phantoms.SHAPE, phantoms.AFFINE)
SCANS = phantoms.phantom(np.random.default_rng(0), enhancing=True)[0].astype("f4")
MEASURES = ("mean", "variance", "entropy", "mutual_information")


def network():
    """A small random network whose probabilities span 0 to 1."""
    torch.manual_seed(0)
    net = nn.Sequential(
        nn.Conv3d(4, 8, 3, padding=1),
        nn.BatchNorm3d(8),
        nn.Dropout3d(0.1),
        nn.ReLU(),
        nn.Conv3d(8, 3, 1),
    )
    net[-1].weight.data *= 10
    net[-1].bias.data -= 2
    return net.eval()


def sampler(net=None, dtype=torch.float32):
    return Sampler(Network([net or network()], Head.one_for_each(3), dtype), SCANS, GRID)


def constant(logit):
    net = nn.Conv3d(4, 3, 1)
    nn.init.zeros_(net.weight)
    nn.init.constant_(net.bias, logit)
    return net


def test_a_combined_case_equals_the_torchio_loop_with_the_same_draws():
    case, net, stack = CASES["combined_high"], network(), []
    subject = tio.Subject(
        scans=tio.ScalarImage(tensor=SCANS, affine=GRID.affine),
        brain=tio.LabelMap(tensor=SCANS.any(0)[None].astype("u1"), affine=GRID.affine),
    )
    for rng in cases.generators(0, "s", case["name"], 3):
        again = copy.deepcopy(rng)
        affine = [again.uniform(*ends, 3).tolist() for ends in ((0.8, 1.2), (-45, 45), (-5, 5))]
        ghosts, bias = cases.draw(case, GRID, rng).artefacts
        moved = subject
        for step in (
            tio.Affine(*affine),
            tio.Ghosting(ghosts.num_ghosts, 1, ghosts.intensity, None),
            tio.BiasField(bias.coefficients.tolist(), 3),
        ):
            moved = step(moved)
        with torch.no_grad():
            stack.append(baseline.augmented(net, moved, "cpu"))
    maps = sampler(net).sample(case, 3, 0, "s")
    seen = maps.count == 3
    assert 0.3 < seen.float().mean() < 1
    stack = torch.stack(stack)
    assert (maps["mean"] - stack.mean(0))[:, seen].abs().quantile(0.999) < 1e-3
    assert (maps["variance"] - stack.var(0, correction=0))[:, seen].abs().quantile(0.999) < 1e-3


@pytest.mark.parametrize("probability", [0.5, 0.75])
def test_a_constant_model_is_certain_out_to_the_corners(probability):
    net = constant(np.log(probability / (1 - probability)))
    maps = sampler(net).sample(CASES["combined_high"], 4, 0, "s")
    assert maps.count.min() == 0
    np.testing.assert_allclose(maps["mean"], probability, atol=1e-6)
    assert not maps["entropy"].any()
    assert maps["variance"].max() < 1e-12


def test_samples_differ_and_repeat_while_batch_norm_stays_frozen():
    one = sampler()
    before = copy.deepcopy(one.model.members[0].state_dict())

    def variance(seed=0, subject="s", name="a"):
        return one.sample({"name": name, "dropout": 0.3}, 4, seed, subject)["variance"]

    first = variance()
    assert first.max() > 0.01
    for other in (variance(seed=1), variance(subject="t"), variance(name="b")):
        assert not torch.equal(other, first)
    torch.manual_seed(99)
    assert torch.equal(variance(), first)
    torch.testing.assert_close(one.model.members[0].state_dict(), before, rtol=0, atol=0)


def test_a_network_that_returns_nan_stops_the_case():
    with pytest.raises(InputError, match="NaN"):
        sampler(constant(np.nan)).sample(CASES["bias_low"], 2, 0, "s")


def test_neither_threads_nor_slabs_nor_waiting_on_disk_change_the_maps(monkeypatch):
    threads, found = torch.get_num_threads(), []
    for count, planes in ((1, 56), (3, 8)):
        torch.set_num_threads(count)
        monkeypatch.setattr("howsure.segmentation.sampling.IN_MEMORY", 2**40 * (count == 1))
        one = sampler()
        one.scan = replace(one.scan, slab=planes * 64 * 44)
        found.append(one.sample(CASES["combined_low"], 3, 0, "s"))
    torch.set_num_threads(threads)
    for measure in MEASURES:
        torch.testing.assert_close(found[0][measure], found[1][measure], rtol=0, atol=1e-6)
    np.testing.assert_equal(found[0].traces.arrays["volumes"], found[1].traces.arrays["volumes"])


def short_of_memory(net, failures):
    """The network, whose GPU runs out of memory in so many attempts, each time a little later."""
    passes = iter(range(1000))

    def allocate(*_):
        if next(passes) in (2, 5, 9)[:failures]:
            raise torch.OutOfMemoryError

    net.register_forward_pre_hook(allocate)
    return net


@pytest.mark.parametrize("failures", [1, 2])
def test_running_out_of_memory_gives_the_same_maps_from_smaller_slabs(failures, monkeypatch):
    monkeypatch.setattr("howsure.segmentation.sampling._SMALL_SLAB", 2**14)
    case = CASES["combined_low"] | {"dropout": 0.1}
    one = sampler(short_of_memory(network(), failures))
    found, wanted = one.sample(case, 4, 0, "s"), sampler().sample(case, 4, 0, "s")
    assert len(one.slabs) > 5
    for measure in MEASURES:
        torch.testing.assert_close(found[measure], wanted[measure], rtol=0, atol=1e-6)
    np.testing.assert_equal(found.traces.arrays, wanted.traces.arrays)


def test_a_gpu_that_is_too_small_in_any_case_says_what_to_set(monkeypatch):
    monkeypatch.setattr("howsure.segmentation.sampling._SMALL_SLAB", 2**14)
    with pytest.raises(InputError, match=r"model\.window"):
        sampler(short_of_memory(network(), 3)).sample(CASES["bias_low"], 4, 0, "s")


def test_running_out_of_memory_in_the_plain_pass_says_what_to_set():
    def raise_out_of_memory(*_):
        raise torch.OutOfMemoryError

    net = network()
    net.register_forward_pre_hook(raise_out_of_memory)
    with pytest.raises(InputError, match=r"model\.window"):
        _ = sampler(net).plain


@pytest.mark.cuda
def test_a_gpu_with_too_little_memory_for_whole_volumes_gives_the_same_maps():
    scans = np.kron(SCANS, np.ones((1, 4, 4, 3), "f4"))
    model = Network([constant(0.3)], Head.one_for_each(3), device=torch.device("cuda"))
    nn.init.normal_(model.members[0].weight)

    def mean():
        torch.cuda.empty_cache()
        one = Sampler(model, scans, Grid(scans.shape[1:], GRID.affine))
        return one.sample(CASES["affine_high"], 2, 0, "s")["mean"].cpu(), len(one.slabs)

    torch.cuda.reset_peak_memory_stats()
    wanted, _ = mean()
    share = torch.cuda.max_memory_allocated() / torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction(0.9 * share)
    try:
        found, slabs = mean()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert slabs > 1
    torch.testing.assert_close(found, wanted, rtol=0, atol=1e-6)


@pytest.mark.parametrize("case", ["dropout_09", "combined_low"])
def test_16_bit_convolutions_stay_close_to_float32(case):
    plain = sampler().sample(CASES[case], 8, 0, "s")
    fast = sampler(network(), torch.bfloat16).sample(CASES[case], 8, 0, "s")
    assert (fast["mean"] - plain["mean"]).abs().max() < 0.02
    for measure, least in (("variance", 0.999), ("entropy", 0.98)):
        pair = fast[measure].flatten(), plain[measure].flatten()
        assert np.corrcoef(*pair)[0, 1] > least


def test_traces_hold_each_samples_volume_overlap_mask_and_probed_values():
    one, case = sampler(), CASES["affine_high"]
    traces = one.sample(case, 3, 0, "s", masked=1).traces
    found, plain = traces.arrays, one.plain.numpy() > 0.5
    for index, (moved, move) in enumerate(one.predictions(case, 3, 0, "s")):
        whole = tuple(slice(0, n) for n in GRID.shape)
        p, seen = (part.numpy() for part in geometry.move_back(Atlas(moved), move, whole))
        mask = np.where(seen, p > 0.5, plain)
        assert found["volumes"][index].tolist() == mask.sum((1, 2, 3)).tolist()
        assert found["overlaps"][index].tolist() == (mask & plain).sum((1, 2, 3)).tolist()
        np.testing.assert_array_equal(traces.masks[index], np.flatnonzero(mask[1]))
        levels = np.where(seen, np.minimum(p * LEVELS, LEVELS - 1).astype(int), MISSING)
        wanted = np.take_along_axis(levels.reshape(3, -1), found["probes"], 1)
        np.testing.assert_array_equal(found["values"][index], wanted)
    assert found["volumes"].max() > 100
