"""Reading weights out of checkpoints, without running any code that a file names."""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from howsure.errors import InputError
from howsure.files import StrPath

_DEPTH = 4  # of dictionaries within dictionaries
_EXTRA_STATE = "_extra_state"  # the key of what a module's `get_extra_state` returned


class _Inert(dict):
    """Stands in for any object that is not a tensor, and ignores how pickle would build it."""

    def __new__(cls, *_: object, **__: object) -> "_Inert":
        return super().__new__(cls)

    def _ignore(self, *_: object, **__: object) -> None:
        pass

    def __call__(self, *_: object, **__: object) -> "_Inert":
        return _Inert()

    __init__ = __setstate__ = append = extend = add = _ignore
    __hash__ = object.__hash__  # type: ignore[assignment]


class _TensorsOnly(pickle.Unpickler):
    """Pickle reaches code only through `find_class`, and this one imports nothing."""

    def find_class(self, module: str, name: str) -> Any:
        return {
            "collections.OrderedDict": OrderedDict,
            "torch._utils._rebuild_tensor_v2": torch._utils._rebuild_tensor_v2,
            "torch._utils._rebuild_parameter": torch._utils._rebuild_parameter,
        }.get(f"{module}.{name}", _Inert)


def read_checkpoint(path: StrPath) -> Any:
    """A file's tensors, plain values and containers. Every other object is left empty."""
    try:
        if Path(path).suffix.lower() == ".safetensors":
            return load_file(path)
        # Lightning's and nnU-Net's checkpoints hold objects that `weights_only` refuses. This
        # call also raises for TorchScript, which torch.load would otherwise go on to compile.
        if zipfile.is_zipfile(path) and torch.serialization.get_unsafe_globals_in_checkpoint(path):
            module = SimpleNamespace(__name__=__name__, Unpickler=_TensorsOnly)
            return torch.load(path, "cpu", pickle_module=module, weights_only=False)
        return torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(
            f"{path}: is damaged, or is not a checkpoint that can be read without running code. "
            "Save the weights with torch.save(net.state_dict(), path), or the whole network with "
            "torch.export.save"
        ) from error


def fill(net: nn.Module, checkpoint: Any, path: StrPath, key: str | None = None) -> None:
    """Give `net` the one set of tensors in a checkpoint, at or below `key`, that fits exactly."""
    tensors = dict(_tensors(checkpoint))
    wanted = net.state_dict()
    if not wanted:
        return
    if not tensors:
        raise InputError(
            f"{path}: holds no state dict. A pickled network is not loaded, as that could run "
            "code. Save the weights with torch.save(net.state_dict(), path)"
        )
    # Wrappers put their names in front: state_dict.model. for Lightning, module. for DDP.
    first = next(iter(wanted))
    starts = [name.removesuffix(first) for name in tensors if f".{name}".endswith(f".{first}")]
    starts = [start for start in starts if start.startswith(f"{key}." if key else "")]
    if key and not starts:
        raise InputError(f"{path}: has no weights for this network under `{key}` (weights_key)")
    found = {
        start: {n.removeprefix(start): t for n, t in tensors.items() if n.startswith(start)}
        for start in starts or [""]
    }
    fitting = {start: state for start, state in found.items() if state.keys() == wanted.keys()}
    state, *others = (fitting or found).values()
    names = [name for name, value in state.items() if isinstance(value, Tensor)]
    if fitting and not all(torch.equal(state[n], other[n]) for other in others for n in names):
        raise InputError(
            f"{path}: holds several sets of weights for this network. Set "
            f"segmentation.model.weights_key to {' or '.join(s.rstrip('.') for s in fitting)}"
        )
    if unreadable := [name for name, value in state.items() if _contains_object(value)]:
        raise InputError(
            f"{path}: {unreadable[0]} holds an object that cannot be read without running code. "
            "Return only tensors, numbers, strings, lists and dicts from `get_extra_state`"
        )
    try:
        net.load_state_dict(state)
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:400]
        raise InputError(f"{path}: does not fit the network: {cause}") from error


def _contains_object(value: Any) -> bool:
    """Whether `read_checkpoint` replaced any part of `value` with a placeholder."""
    if value is _Inert or isinstance(value, _Inert):
        return True
    children = value.items() if isinstance(value, Mapping) else value
    return isinstance(value, Mapping | list | tuple) and any(map(_contains_object, children))


def _tensors(content: Any, start: str = "", depth: int = _DEPTH) -> Iterator[tuple[str, Any]]:
    """Each tensor and each module's extra state, named by the keys that lead to it."""
    for key, value in content.items() if isinstance(content, Mapping) and depth else ():
        name = f"{start}{key}".replace("_orig_mod.", "")  # which torch.compile adds
        if isinstance(value, Tensor) or name.rpartition(".")[2] == _EXTRA_STATE:
            yield name, value
        else:
            yield from _tensors(value, f"{name}.", depth - 1)
