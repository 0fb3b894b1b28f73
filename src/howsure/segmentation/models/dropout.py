"""Test-time dropout of whole filters.

The network stays in evaluation mode, so batch-norm statistics stay frozen and its own dropout
layers pass their input on. Hooks then drop filters, with NumPy's random numbers, which are the
same on every device.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from howsure.errors import InputError


class ConvolutionOutput(nn.Identity):
    """Marks the output of a convolution that has no module of its own, as in an exported graph."""

    def __init__(self, out_channels: int) -> None:
        super().__init__()
        self.out_channels = out_channels


_CONVOLUTIONS = (nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d, nn.ConvTranspose3d, ConvolutionOutput)
_REMEDY = "Set segmentation.model.insert_dropout to true, or leave out the dropout cases"


def dropout_sites(net: nn.Module, insert: bool, outputs: int) -> list[nn.Module]:
    """The layers whose filters are dropped.

    These are the network's filter-dropout layers. If it has none and `insert` allows, they are its
    convolutions, except those that give the `outputs` channels of a prediction.
    """
    layers = list(net.modules())
    if own := own_dropout(net):
        return own
    if insert:
        convolutions = [layer for layer in layers if isinstance(layer, _CONVOLUTIONS)]
        if hidden := [layer for layer in convolutions[:-1] if layer.out_channels != outputs]:
            return list(hidden)
        raise InputError("the network has no hidden convolution after which to insert dropout")
    if any(isinstance(layer, nn.Dropout) for layer in layers):
        raise InputError(
            "the network's dropout layers (nn.Dropout) drop single voxels, but a dropout case "
            f"drops whole filters (nn.Dropout3d). {_REMEDY}"
        )
    raise InputError(f"the network has no dropout layer, so its samples would not vary. {_REMEDY}")


def own_dropout(net: nn.Module) -> list[nn.Module]:
    return [layer for layer in net.modules() if isinstance(layer, nn.Dropout2d | nn.Dropout3d)]


@contextmanager
def dropping(
    net: nn.Module, sites: list[nn.Module], p: float, rng: np.random.Generator
) -> Iterator[None]:
    """Inside the block, `net` is one sample: each window of a scan loses the same filters."""
    masks: list[Tensor] = []
    passed = 0

    def restart(*_: object) -> None:
        nonlocal passed
        passed = 0

    def drop(site: nn.Module, inputs: object, output: Tensor) -> Tensor:
        nonlocal passed
        if passed == len(masks):
            kept = rng.random(output.shape[1]) >= p
            factors = torch.from_numpy(kept / (1 - p)).to(output.dtype)
            masks.append(factors.to(output.device, non_blocking=True))  # a GPU need not pause
        passed += 1
        return output * masks[passed - 1].view(-1, *[1] * (output.ndim - 2))

    with ExitStack() as hooks:
        hooks.enter_context(net.register_forward_pre_hook(restart))
        for site in sites:
            hooks.enter_context(site.register_forward_hook(drop))
        yield
    if not masks:
        raise InputError(
            "the network never calls its dropout layers in evaluation mode, "
            "so its samples would not vary"
        )
