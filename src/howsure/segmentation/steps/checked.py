"""The way into a worker for each job that uses the network: the model is tried first, once."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from howsure.runs import submissions
from howsure.segmentation.models.devices import describe_device, use_device
from howsure.segmentation.steps.check_model import check_model
from howsure.segmentation.steps.sample import Job, predict, sample
from howsure.segmentation.steps.train import train

_STEPS: dict[str, Callable[[Job, int], Any]] = {
    step.__name__: step for step in (check_model, train, predict, sample)
}
_BESIDE_A_GPU = 4  # threads, for the bursts of reading and writing
_passed: set[str] = set()


def run(job: Job, threads: int) -> Callable[[], None] | None:
    """Returns the rest of the work, which needs no device. A step may leave some the same way."""
    # Subjects with the same scans share a prediction's key, but not its sidecar.
    key = f"{job['key']}_{job.get('subject', {}).get('name')}"
    if job["keep"] and submissions.restore(key, job["keep"]):
        return None
    device = use_device(job["device"])
    print(describe_device(device))
    if device.type == "cuda":
        threads = max(threads, _BESIDE_A_GPU)
    check = job["check"]
    if check["key"] not in _passed and job["step"] != "check_model":
        with TemporaryDirectory() as folder:
            subject = job.get("subject", check["subject"])
            outputs = {"about": Path(folder, "model.json")}
            check_model({**check, "subject": subject, "outputs": outputs}, threads)
    rest = _STEPS[job["step"]](job, threads)
    _passed.add(check["key"])

    def finish() -> None:
        if rest:
            rest()
        submissions.keep(key, job["keep"])

    return finish
