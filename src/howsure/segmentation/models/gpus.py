"""Which GPUs this process may use, found without the seconds that importing torch takes."""

import os
import re
import shutil
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

_DEVICES = Path("/dev")
_COUNT_WITH_TORCH = "import torch; print(torch.cuda.device_count())"


def list_gpus(limit: int) -> list[str]:
    """A value of CUDA_VISIBLE_DEVICES for each of the first `limit` GPUs or MIG instances."""
    named = _parse_visible_devices()
    if shutil.which("nvidia-smi"):
        return (_list_nvidia_smi_devices() if named is None else named)[:limit]
    # Only torch can tell now. Ask it where a GPU is likely, as the import takes seconds.
    if named == [] or not (limit > 1 or _find_device_file()):
        return []
    process = _run(sys.executable, "-P", "-c", _COUNT_WITH_TORCH)
    count = int(process.stdout.split()[-1]) if process.returncode == 0 else 0
    return (named or [str(index) for index in range(count)])[: min(count, limit)]


def sign_of_a_gpu() -> str | None:
    """What shows that this machine has a GPU which the user has not hidden, working or not.

    CUDA_VISIBLE_DEVICES alone is no sign: profiles and containers set it on any machine.
    """
    if _parse_visible_devices() == []:
        return None
    if shutil.which("nvidia-smi"):
        process = _run("nvidia-smi", "-L")
        output = " ".join((process.stdout + process.stderr).split())
        if not output or re.search("No devices (were )?found", output):
            return None  # a cluster hides the GPUs from a job that asked for none
        if process.returncode:
            return f"nvidia-smi fails with `{output[:200]}`"
        return "nvidia-smi lists a GPU"
    path = _find_device_file()
    return f"{path} exists" if path else None


def _parse_visible_devices() -> list[str] | None:
    if (named := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return None
    # CUDA stops at the first entry that names no device, such as -1 or SLURM's NoDevFiles.
    entries = map(str.strip, named.split(","))
    return list(takewhile(lambda gpu: gpu.isdigit() or gpu.startswith(("GPU-", "MIG-")), entries))


def _list_nvidia_smi_devices() -> list[str]:
    """The UUIDs of the MIG instances, if any, since CUDA then sees no whole GPU; else indices."""
    process = _run("nvidia-smi", "-L")
    if process.returncode:
        return []
    instances = re.findall(r"\(UUID: (MIG-[^)]+)\)", process.stdout)
    return instances or re.findall(r"^(?:GPU )?(\d+)\b", process.stdout, re.MULTILINE)


def _find_device_file() -> Path | None:
    return next(_DEVICES.glob("nvidia[0-9]*"), None)


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=False)
