"""Floating-point settings: when float16 is safe, and which kernels torch may select."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

# float16 overflows at 65,504 and loses precision below 6e-5. These limits on a network's input
# leave its first layers a factor of 256 above, and of 64 below.
_MIN_PEAK, _MAX_PEAK = 2.0**-8, 2.0**8


def is_float16_safe(batch: Tensor) -> bool:
    """Whether the largest magnitude in `batch` is 0 or that of normalised intensities."""
    peak = float(torch.linalg.vector_norm(batch, torch.inf))
    return peak == 0 or _MIN_PEAK <= peak <= _MAX_PEAK


@contextmanager
def use_precision(device: torch.device, dtype: torch.dtype) -> Iterator[None]:
    """For a network's forward pass on `device`, with convolutions in `dtype`."""
    with (
        torch.autocast(device.type, dtype, enabled=dtype != torch.float32),
        _ContiguousGroupNorm() if device.type == "cpu" else nullcontext(),
    ):
        yield


class _ContiguousGroupNorm(TorchFunctionMode):
    """Avoids the CPU's channels-last group norm, which keeps one float32 sum for each thread.

    On a volume of BraTS's size, that kernel's output is off by up to 0.3.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if args and "group_norm" in getattr(func, "__name__", ""):
            args = (args[0].contiguous(), *args[1:])
        return func(*args, **kwargs or {})


@contextmanager
def use_reproducible_kernels() -> Iterator[None]:
    """Compute float32 in full precision, with deterministic cuDNN kernels, inside the block.

    cuDNN defaults to TF32, and importing a training script often enables `cudnn.benchmark` or
    lowers the matmul precision. The flags are global, so the caller's are restored afterwards.
    """
    backends: Any = torch.backends  # its stubs lack the flags of single operators
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    operators = (cudnn.conv, cudnn.rnn, backends.cuda.matmul, mkldnn.conv, mkldnn.matmul)

    def set_flags(benchmark: bool, deterministic: bool, precisions: list[str]) -> None:
        cudnn.benchmark, cudnn.deterministic = benchmark, deterministic
        # torch keeps two sets of precision flags, and reading one raises if they disagree.
        cudnn_conv, _, cuda_matmul, _, cpu_matmul = precisions
        cudnn.allow_tf32 = cudnn_conv == "tf32"
        torch.set_float32_matmul_precision(
            "medium" if cpu_matmul == "bf16" else "high" if cuda_matmul == "tf32" else "highest"
        )
        for operator, precision in zip(operators, precisions, strict=True):
            operator.fp32_precision = precision

    previous = cudnn.benchmark, cudnn.deterministic, [op.fp32_precision for op in operators]
    set_flags(benchmark=False, deterministic=True, precisions=["ieee"] * len(operators))
    try:
        yield
    finally:
        set_flags(*previous)
