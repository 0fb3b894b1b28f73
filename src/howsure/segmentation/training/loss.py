"""The loss that training lowers."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from howsure.segmentation.training.team import Total


def loss_of(
    logits: Tensor, truth: Tensor, total: Total = lambda term: term, parts: int = 1
) -> Tensor:
    """Cross-entropy plus soft Dice. Dice is over the batch, as a patch may lack a region.

    For one of several equal `parts`, this is its share of the batch's loss, and has its gradients.
    """
    return _Loss.apply(logits, truth, total, parts)


class _Loss(torch.autograd.Function):
    """Its gradient by hand takes fewer passes over the voxels."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, truth: Tensor, total: Total, parts: int) -> Tensor:
        probability, ctx.voxels = logits.sigmoid(), parts * logits.numel()
        volumes = (probability * truth, probability, truth)
        overlap, predicted, true = total(torch.stack([v.sum((0, 2, 3, 4), True) for v in volumes]))
        size = predicted + true + 1
        dice = (2 * overlap + 1) / size
        ctx.save_for_backward(probability, truth, dice, size * dice.numel())
        entropy = functional.binary_cross_entropy_with_logits(logits, truth)
        return (entropy + 1 - dice.mean()) / parts

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        # (p - t) / voxels + p (1 - p) (dice - 2 t) / (regions × size)
        (probability, truth, dice, size), scale = ctx.saved_tensors, gradients[0]
        slope = (truth * (-2 * scale / size)).add_(scale * dice / size)
        gradient = torch.ops.aten.sigmoid_backward(slope, probability)
        return gradient.addcmul_(probability - truth, scale / ctx.voxels), None, None, None
