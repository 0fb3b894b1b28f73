"""Choosing the device and the precision, and readying the process for large volumes."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from howsure.errors import InputError
from howsure.segmentation.models.gpus import sign_of_a_gpu

CPU = torch.device("cpu")
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


@cache
def choose_device(wanted: str = "auto") -> torch.device:
    """`wanted` is auto, cpu or cuda. Only on a machine with no sign of a GPU is auto the CPU."""
    if wanted == "cpu":
        return CPU
    sign = "the device is set to cuda" if wanted == "cuda" else sign_of_a_gpu()
    if not sign and not torch.cuda.is_available():
        return CPU
    try:
        # A GPU may be listed and yet be taken, or too old or new for this build's kernels.
        torch.ones(1, device="cuda").sum().item()
    except (AssertionError, RuntimeError) as error:
        raise InputError(
            f"{sign or 'torch lists a GPU'}, but torch {torch.__version__} cannot use one: "
            + (
                f"{str(error).partition(chr(10))[0].rstrip('.')}. Check that the NVIDIA driver "
                f"supports CUDA {torch.version.cuda}, and that CUDA_VISIBLE_DEVICES is right"
                if torch.version.cuda
                else "it is a CPU build. Install one for CUDA, from pytorch.org"
            )
            + ". To use the CPU, which is much slower, set segmentation.device to cpu"
        ) from error
    return torch.device("cuda")


def use_device(wanted: str) -> torch.device:
    """Choose for the whole process, before it first uses CUDA. `choose_device()` then agrees."""
    if wanted == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    return choose_device(wanted)


def describe_device(device: torch.device) -> str:
    """The device and the process that uses it, for a job's log."""
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "(unset)")
    return f"device: {name}; CUDA_VISIBLE_DEVICES={visible}; process {os.getpid()}"


@contextmanager
def explain_out_of_memory() -> Iterator[None]:
    """Turn a GPU's out-of-memory error during inference into the setting that avoids it."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise InputError(
            "the GPU's memory is too small for this network and scan. Free it of other work, or "
            "set segmentation.model.window to a size such as [128, 128, 128]"
        ) from None


def fast_dtype(device: torch.device) -> torch.dtype:
    """A 16-bit type if the device computes in one. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.float16
    native = torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def prepare_process(threads: int) -> None:
    """Settings for the whole process: for the workflow's jobs, not for a caller's notebook."""
    # `--cores 8` on 2 cores must not mean 8 threads, which spend their time waiting for each other.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    torch.set_num_threads(min(threads, cores or 1))
    if platform.libc_ver()[0] == "glibc":
        # glibc hands each large block back to the system, which must then clear fresh pages for
        # the next one. Keeping the blocks halves the network's time.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, -1)


def release_memory() -> None:
    """Give back the blocks that `prepare_process` keeps. With a large scan they add gigabytes."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
