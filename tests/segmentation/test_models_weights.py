import argparse
import collections
import enum
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from small_models import scratch, small  # noqa: F401

from howsure.errors import InputError
from howsure.segmentation.models.network import load_weights


class Hyperparameters(dict):
    """Like Lightning's AttributeDict."""


class Stage(enum.Enum):
    FIT = 1


class LeavesAMark:
    def __reduce__(self):
        return Path.touch, (Path("mark"),)


def under(prefix, state):
    return {prefix + name: tensor for name, tensor in state.items()}


def same(net, other):
    return all(map(torch.equal, net.state_dict().values(), other.state_dict().values()))


WRAPPERS = {
    "state dict": lambda state: state,
    "data parallel": lambda state: under("module.", state),
    "compiled": lambda state: under("_orig_mod.", state),
    "monai": lambda state: {"model": state, "optimizer": {"state": {0: {"step": torch.ones(())}}}},
    "lightning": lambda state: {
        "state_dict": {**under("net.", state), "loss.weight": torch.ones(3)},
        "hyper_parameters": Hyperparameters(root=Path("data"), given=argparse.Namespace(rate=1)),
        "callbacks": {Hyperparameters: {"best": np.float64(0.9), "all": np.arange(3)}},
        "loops": [Stage.FIT, {1, 2}, collections.deque([1]), collections.defaultdict(list, a=[])],
    },
}


@pytest.mark.parametrize("kind", WRAPPERS)
def test_weights_are_found_in_each_kind_of_checkpoint(kind):
    trained, net = small(), small()
    torch.save(WRAPPERS[kind](trained.state_dict()), "w.ckpt")
    assert not same(net, trained)
    load_weights(net, "w.ckpt")
    assert same(net, trained)


def test_safetensors_and_torchs_old_format_load():
    trained = small()
    save_file(trained.state_dict(), "w.safetensors")
    torch.save(trained.state_dict(), "w.pth", _use_new_zipfile_serialization=False)
    for path in ("w.safetensors", "w.pth"):
        load_weights(net := small(), path)
        assert same(net, trained)


def test_code_in_a_checkpoint_is_never_run():
    trained = small()
    checkpoint = {"model": trained.state_dict(), "extra": LeavesAMark()}
    torch.save(checkpoint, "new.pt")
    torch.save(checkpoint, "old.pt", _use_new_zipfile_serialization=False)
    load_weights(net := small(), "new.pt")
    with pytest.raises(InputError, match="without running code"):
        load_weights(small(), "old.pt")
    assert same(net, trained)
    assert not Path("mark").exists()


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_whole_networks_and_damaged_files_are_refused():
    torch.save(small(), "pickled.pt")
    torch.jit.script(small()).save("script.pt")
    Path("cut.pt").write_bytes(Path("pickled.pt").read_bytes()[:900])
    Path("text.safetensors").write_text("a pointer, not weights")
    for path in ("pickled.pt", "script.pt", "cut.pt", "text.safetensors"):
        with pytest.raises(InputError, match=rf"{path}: .*state_dict"):
            load_weights(small(), path)


class Calibrated(torch.nn.Conv3d):
    def __init__(self, calibration=None):
        super().__init__(1, 1, 1)
        self.calibration = calibration

    def get_extra_state(self):
        return self.calibration

    def set_extra_state(self, state):
        self.calibration = state


@pytest.mark.parametrize("kind", ["state dict", "lightning"])
def test_a_modules_extra_state_is_loaded_unless_it_needs_code(kind):
    def load(calibration):
        state = torch.nn.Sequential(Calibrated(calibration)).state_dict()
        torch.save(WRAPPERS[kind](state), "w.pt")
        load_weights(net := torch.nn.Sequential(Calibrated()), "w.pt")
        return net[0].calibration

    calibration = {"temperature": 1.5, "offsets": [torch.tensor(2.0)]}
    assert load(calibration) == calibration
    with pytest.raises(InputError, match=r"0\._extra_state holds an object"):
        load({"options": [argparse.Namespace(temperature=1.5)]})


def test_two_sets_of_weights_need_a_choice():
    last, average = small(), small()
    torch.save({"model": last.state_dict(), "ema": average.state_dict()}, "w.pt")
    with pytest.raises(InputError, match="weights_key to model or ema"):
        load_weights(small(), "w.pt")
    with pytest.raises(InputError, match="under `best`"):
        load_weights(small(), "w.pt", "best")
    load_weights(net := small(), "w.pt", "ema")
    assert same(net, average)


@pytest.mark.parametrize("change", ["missing", "extra", "shape"])
def test_weights_must_fit_exactly(change):
    state = small(outputs=2 if change == "shape" else 3).state_dict()
    state |= {"5.weight": torch.ones(1)} if change == "extra" else {}
    if change == "missing":
        del state["4.bias"]
    torch.save({"state_dict": under("net.", state)}, "w.pt")
    with pytest.raises(InputError, match="does not fit the network"):
        load_weights(small(), "w.pt")
