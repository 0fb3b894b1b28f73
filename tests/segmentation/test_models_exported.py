"""torch.export archives, against the networks that they were exported from."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from monai.networks import nets
from small_models import LPS, head, planned, predicted, saved, scratch, small, write_sheet  # noqa: F401
from torch import nn
from torch.export import Dim

from howsure import api
from howsure.commands.init import init
from howsure.config_files import read_yaml
from howsure.errors import InputError
from howsure.segmentation.models.exported.archive import load_exported_network

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")

DYNAMIC = {2: Dim.AUTO, 3: Dim.AUTO, 4: Dim.AUTO}
SCAN = api.Scan(head(), LPS)
CREATE_MARKER = "__import__('pathlib').Path('marker').touch()"


def export_network(net, shape=(1, 4, 16, 16, 8), dynamic=None, path="net.pt2", decompose=False):
    program = torch.export.export(net, (torch.randn(shape),), dynamic_shapes=(dynamic,))
    torch.export.save(program.run_decompositions() if decompose else program, path)
    return path


def edit_archive(entry_suffix, edit):
    with zipfile.ZipFile("net.pt2") as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    [name] = [name for name in entries if name.endswith(entry_suffix)]
    entries[name] = edit(entries[name])
    with zipfile.ZipFile("net.pt2", "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("UNet", (3, 4, 3, (4, 8), (2,), 3, 3, 1), {"dynamic": DYNAMIC}),
        ("SegResNet", (3, 8, 4, 3, 0.2), {}),
        ("SegResNet", (3, 8, 4, 3), {"decompose": True}),
        ("BasicUNet", (3, 4, 3, (4, 4, 4, 4, 4, 4)), {}),
        ("DynUNet", (3, 4, 3, [3] * 3, [1, 2, 2], [2, 2], [4, 4, 4]), {}),
        ("AttentionUnet", (3, 4, 3, (4, 8), (2,)), {}),
        ("UNETR", (4, 3, 32, 2, 12, 12, 2), {}),
    ],
)
def test_monais_networks_give_their_own_logits(name, arguments, options):
    net = getattr(nets, name)(*arguments).eval()
    exported = load_exported_network(export_network(net, (1, 4, 32, 32, 32), **options))
    scans = torch.randn(1, 4, *((8, 20, 12) if "dynamic" in options else (32, 32, 32)))
    with torch.no_grad():
        torch.testing.assert_close(exported(scans)[0], net(scans), rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("dropout", "options"), [(nn.Dropout3d, {}), (nn.Identity, {"insert_dropout": True})]
)
@pytest.mark.parametrize("dynamic", [None, DYNAMIC], ids=["static", "dynamic"])
def test_dropout_and_augmentation_give_the_original_networks_maps(dropout, options, dynamic):
    net, case = small(dropout=dropout).eval(), api.CASES["combined_low"] | {"dropout": 0.3}
    window = None if dynamic else [16, 16, 8]
    original = api.load_model(net, window=window, precision="float32", **options)
    exported = api.load_model(
        weights=export_network(net, dynamic=dynamic), precision="float32", **options
    )
    actual, expected = (api.sample(model, SCAN, case, 3) for model in (exported, original))
    assert expected.variance.max() > 1e-4
    np.testing.assert_allclose(actual.mean, expected.mean, atol=1e-6)
    np.testing.assert_allclose(actual.variance, expected.variance, atol=1e-6)


def test_init_writes_a_config_that_runs_an_archive_of_any_name_and_batch_size():
    net = small().eval()
    write_sheet(head())
    init(
        Path("config.yaml"),
        Path("sheet.csv"),
        [Path(export_network(net, (2, 4, 16, 16, 8), path="n.pt"))],
    )
    actual = predicted(planned(read_yaml(Path("config.yaml"))["segmentation"]["model"]))
    original = {"factory": "small_models:small", "weights": saved(net), "window": [16, 16, 8]}
    np.testing.assert_allclose(actual, predicted(planned(original)), atol=1e-6)


class ShapeDependent(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.tensor(2.0)

    def forward(self, scans):
        with torch.no_grad():
            scans = scans.clamp(max=torch.inf) + torch.ones(1, device=scans.device)
        return scans * self.gain if scans.shape[2] % 2 == 0 else scans


@pytest.mark.parametrize(
    ("shape", "violation"),
    [
        ((1, 4, 5, 8, 8), r"% 2\) == 0` must hold"),
        ((1, 4, 6, 10, 8), "axis 3 must have size 4 × n"),
        ((1, 4, 6, 44, 8), "for n from 0 to 10"),
        ((1, 3, 6, 8, 8), "axis 1 must have size 4"),
    ],
)
def test_a_shape_that_the_graph_was_not_exported_for_is_refused(shape, violation):
    dynamic = {2: Dim.AUTO, 3: 4 * Dim("height", max=10)}
    exported = load_exported_network(export_network(ShapeDependent(), dynamic=dynamic))
    scans = torch.randn(1, 4, 6, 40, 8)
    torch.testing.assert_close(exported(scans)[0], 2 * (scans + 1))
    with pytest.raises(InputError, match=violation):
        exported(torch.randn(shape))


@pytest.mark.parametrize("layer", [nn.Dropout3d(), nn.BatchNorm3d(4)])
def test_an_archive_in_training_mode_is_refused(layer):
    with pytest.raises(InputError, match=r"net\.pt2: .* training mode\. Call net\.eval"):
        load_exported_network(export_network(layer.train()))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"factory": "small_models:small"}, "factory` does not apply to a torch.export archive"),
        ({"weights": ["net.pt2", "weights.pt"]}, "weights of another format"),
    ],
)
def test_an_archive_is_not_combined_with_another_source_of_the_network(keys, message):
    write_sheet(head())
    saved(small())
    with pytest.raises(InputError, match=message):
        planned({"weights": export_network(small().eval()), **keys})


class CreatesMarker:
    def __reduce__(self):
        return Path.touch, (Path("marker"),)


def test_pickled_example_inputs_are_ignored():
    net, scans = small().eval(), torch.randn(1, 4, 16, 16, 8)
    export_network(net)
    edit_archive("sample_inputs/model.pt", lambda _: pickle.dumps(CreatesMarker()))
    torch.testing.assert_close(load_exported_network("net.pt2").eval()(scans)[0], net(scans))
    assert not Path("marker").exists()


@pytest.mark.parametrize(
    ("entry", "original", "replacement", "message"),
    [
        ("weights_config.json", '"use_pickle": false', '"use_pickle": true', "pickled object"),
        ("model.json", "torch.ops.aten.relu.default", "torch.os.system", "not a supported"),
        ("model.json", "aten.relu.default", "aten.from_file.default", "not a supported"),
        ("model.json", "aten.relu.default", "aten.relu.__class__", "not a supported"),
        ("model.json", "Symbol(", f"{CREATE_MARKER} or Symbol(", "unsupported"),
        ("model.json", '"guards_code": [', '"guards_code": ', "damaged"),
        ("model.json", '"major": 8', '"major": 9', "version 9; expected 8"),
    ],
)
def test_an_archive_that_names_code_or_is_damaged_is_refused(entry, original, replacement, message):
    export_network(small().eval(), dynamic=DYNAMIC)
    edit_archive(entry, lambda content: content.replace(original.encode(), replacement.encode()))
    with pytest.raises(InputError, match=message):
        load_exported_network("net.pt2")
    assert not Path("marker").exists()


def test_code_in_a_guard_is_not_evaluated():
    export_network(small().eval())
    guards = {"guards_code": [CREATE_MARKER]}
    edit_archive("model.json", lambda content: json.dumps(json.loads(content) | guards))
    with pytest.raises(InputError, match="unsupported shape expression"):
        api.sample(api.load_model(weights="net.pt2"), SCAN, "bias_low")
    assert not Path("marker").exists()
