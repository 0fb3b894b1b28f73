"""The operators that an exported graph may call.

ATen also has operators that read and write files or skip bounds checks, so it is not open as a
whole. Random operators are absent because their samples would not follow the study's seed.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch

CONVOLUTIONS = {"conv2d", "conv3d", "conv_transpose2d", "conv_transpose3d", "convolution"}
_LAYERS = """_adaptive_avg_pool2d _adaptive_avg_pool3d _native_batch_norm_legit
    _native_batch_norm_legit_no_training adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d
    adaptive_max_pool2d adaptive_max_pool3d avg_pool2d avg_pool3d batch_norm conv1d dropout
    embedding feature_dropout grid_sampler group_norm instance_norm layer_norm linear max_pool2d
    max_pool2d_with_indices max_pool3d max_pool3d_with_indices max_unpool2d max_unpool3d
    native_group_norm native_layer_norm pixel_shuffle rms_norm scaled_dot_product_attention
    upsample_bicubic2d upsample_bilinear2d upsample_nearest2d upsample_nearest3d
    upsample_trilinear3d _upsample_nearest_exact2d _upsample_nearest_exact3d"""
_ACTIVATIONS = """_log_softmax _softmax celu elu gelu glu hardsigmoid hardswish hardtanh leaky_relu
    log_sigmoid log_softmax mish prelu relu relu6 selu sigmoid silu softmax softplus tanh"""
_ARITHMETIC = """__and__ __or__ abs add addmm all amax amin any argmax baddbmm bitwise_and
    bitwise_not bitwise_or bmm ceil clamp clamp_max clamp_min clip cos cumsum div einsum eq erf exp
    floor floor_divide ge gt le linalg_vector_norm log log1p logical_and logical_not logical_or lt
    matmul max maximum mean min minimum mm mul nan_to_num ne neg pow reciprocal remainder round
    rsqrt rsub sign sin sqrt square std sub sum var var_mean where"""
_TENSORS = """_to_copy alias arange cat chunk clone concat concatenate constant_pad_nd contiguous
    copy detach expand expand_as eye fill flatten flip full full_like gather index index_put
    index_select lift_fresh_copy linspace masked_fill meshgrid moveaxis movedim narrow new_full
    new_ones new_zeros ones ones_like pad permute repeat repeat_interleave reshape roll
    scalar_tensor select select_scatter slice slice_scatter split split_with_sizes squeeze stack
    swapaxes sym_numel sym_size t to transpose type_as unbind unflatten unfold unsqueeze view
    mT view_as zero zeros zeros_like _assert_scalar"""
_ATEN = CONVOLUTIONS | set(f"{_LAYERS} {_ACTIVATIONS} {_ARITHMETIC} {_TENSORS}".split())

_SIZE_OPERATORS = "add and_ eq floordiv ge gt le lt mod mul ne neg or_ pos pow sub truediv"
SIZE_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"_operator.{name}": getattr(operator, name) for name in _SIZE_OPERATORS.split()},
    **{f"math.{name}": getattr(math, name) for name in ("ceil", "floor", "trunc")},
    "torch.sym_float": float,
    "torch.sym_int": int,
    "torch.sym_max": max,
    "torch.sym_min": min,
    "torch.sym_not": operator.not_,
    "max": max,
    "min": min,
}
"""For arithmetic on dynamic sizes."""


def find_operator(target: str) -> Callable[..., Any] | None:
    """The function of a graph node's `target`, such as torch.ops.aten.relu_.default, if allowed."""
    match target.split("."):
        case ["torch", "ops", "aten", name, overload] if _ATEN & {name, name.removesuffix("_")}:
            overloads = getattr(torch.ops.aten, name)
            return getattr(overloads, overload) if overload in overloads.overloads() else None
    return SIZE_FUNCTIONS.get(target)
