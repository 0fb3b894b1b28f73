from copy import deepcopy

import numpy as np
import pytest
import torch
from small_models import LPS, head, pointwise, scratch, small  # noqa: F401
from torch import nn

from howsure.errors import InputError
from howsure.images.grids import Grid
from howsure.segmentation.models.dropout import dropout_sites, dropping
from howsure.segmentation.models.model import Head, Network
from howsure.segmentation.sampling import Sampler

CASE = {"name": "dropout", "dropout": 0.3}


def samples(net, insert=False, seed=0, **options):
    scans = head()
    model = Network([net], Head.one_for_each(3), **options)
    sampler = Sampler(model, scans, Grid(scans.shape[1:], LPS), insert)
    return torch.stack([sample for sample, _ in sampler.predictions(CASE, 4, seed, "a")])


def test_a_network_without_dropout_is_refused_until_it_is_inserted():
    net = small(dropout=nn.Identity)
    with pytest.raises(InputError, match=r"no dropout layer.*insert_dropout"):
        samples(net)
    assert samples(net, insert=True).var(0).mean() > 1e-4
    assert dropout_sites(net, True, 3) == [net[0]]
    with pytest.raises(InputError, match="no hidden convolution"):
        samples(pointwise(), insert=True)


def test_dropout_of_single_voxels_is_not_passed_off_as_filter_dropout():
    with pytest.raises(InputError, match=r"single voxels.*insert_dropout"):
        samples(small(dropout=nn.Dropout))
    inserted = []
    for layer in (nn.Dropout, nn.Identity):
        torch.manual_seed(0)
        inserted.append(samples(small(dropout=layer), insert=True))
    assert torch.equal(*inserted)


def test_with_batch_norm_samples_differ_the_seed_repeats_them_and_statistics_stay():
    net = small().train()
    before = deepcopy(net.state_dict())
    first = samples(net)
    assert not torch.equal(first[0], first[1])
    assert torch.equal(first, samples(net))
    assert not torch.equal(first, samples(net, seed=1))
    assert all(torch.equal(before[name], value) for name, value in net.state_dict().items())


def test_whole_filters_are_dropped_at_the_rate_asked_and_the_rest_scaled_up():
    net, ones = nn.Dropout3d(0.9).eval(), torch.ones(1, 4000, 2, 2, 2)
    with dropping(net, [net], 0.2, np.random.default_rng(0)):
        filters = net(ones)[0].flatten(1)
    assert (filters == filters[:, :1]).all()
    assert filters.unique().tolist() == [0, 1.25]
    assert (filters == 0).float().mean() == pytest.approx(0.2, abs=0.02)
    assert torch.equal(net(ones), ones)


def test_every_window_of_a_sample_loses_the_same_filters():
    net = nn.Sequential(pointwise(4, 8), nn.Dropout3d(), pointwise(8, 3))
    torch.testing.assert_close(samples(net, window=(8, 8, 8)), samples(net))


def test_dropout_layers_that_are_never_called_are_refused():
    net = pointwise()
    net.unused = nn.Dropout3d()
    with pytest.raises(InputError, match="never calls"):
        samples(net)
