"""Calling a user's network so that nothing but its input decides the result."""

import sys
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from howsure.errors import InputError


class GuardedNetwork:
    """Its first pass shows whether the network changes its input, or draws random numbers."""

    def __init__(self, net: nn.Module) -> None:
        self._net = net
        self._may_change_input = True

    def __call__(self, batch: Tensor) -> Any:
        # Compiled code ignores the forward hooks that drop filters. Importing dynamo is slow, and
        # nothing is compiled without it.
        is_compiled = "torch._dynamo" in sys.modules
        with torch.compiler.set_stance("force_eager") if is_compiled else nullcontext():
            return self._call_on_copy(batch) if self._may_change_input else self._net(batch)

    def _call_on_copy(self, batch: Tensor) -> Any:
        with torch.inference_mode(False):  # or else the copy has no version counter
            copy = batch.clone()
        version, rng_state = copy._version, _get_rng_state(batch.device)
        output = self._net(copy)
        if not torch.equal(rng_state, _get_rng_state(batch.device)):
            raise InputError(
                "the network draws random numbers in evaluation mode, so every case would hold "
                "that noise and no seed would repeat. A call such as F.dropout(x, p) needs "
                "`training=self.training`"
            )
        # A write through `.data` leaves the version alone, and a clamp may leave these values.
        self._may_change_input = copy._version != version or not torch.equal(copy, batch)
        return output


def select_logits(output: Any, shape: torch.Size, output_index: int | None) -> Tensor:
    """The logits in a network's `output`, which must have the spatial `shape` of its input.

    Networks with several heads follow no convention: UNet++ lists its final head last, and most
    others first.
    """
    heads = list(output) if isinstance(output, list | tuple) else [output]
    full_size = [i for i, h in enumerate(heads) if isinstance(h, Tensor) and h.shape[2:] == shape]
    if not full_size:
        raise InputError("the network must return logits on the grid of its input")
    if output_index is None and len(full_size) == 1:
        return heads[full_size[0]]
    if output_index not in full_size:
        raise InputError(
            f"the network's outputs {full_size} are on the grid of its input. Set "
            "segmentation.model.output_index to the one that is its final prediction"
        )
    return heads[output_index]


def _get_rng_state(device: torch.device) -> Tensor:
    states = [torch.get_rng_state()]
    return torch.cat(
        [*states, torch.cuda.get_rng_state(device)] if device.type == "cuda" else states
    )
