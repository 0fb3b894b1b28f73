"""Warm workers: a run imports torch, loads its model and reads each scan once, not once a job.

On a GPU a case takes less time than `import torch`. So a job's own process stays light: it hands
a task, `module:function`, and the name of a posted job to a worker and waits for the answer.

    python -m howsure.runs.worker FOLDER TASK JOB LOG THREADS

Snakemake's process makes FOLDER, which only its user can enter. There is one slot for each GPU, or
one for the CPU, and the first job in a slot starts its worker. A second job may queue in a slot,
so that its GPU need not wait for Snakemake. A task may return a function, for the work that needs
no device: that runs beside the next task. A worker whose task fails passes its socket and
lock to a new process, because a CUDA error is permanent for the process that met it.

Locks order it all, and the system frees each when its holder dies, even by `kill -9`:

    run.lock      held by Snakemake. Workers wait for it, and exit when they get it.
    N.P.turn      held by the job that has place P in slot N.
    N.door        held by a job while it starts slot N's worker, or connects to it.
    N.alive       held by slot N's worker.
"""

import atexit
import fcntl
import hashlib
import importlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, suppress
from itertools import product
from pathlib import Path
from typing import IO, Any, NoReturn

PLACES = 2  # jobs in a slot: one at work, and one that waits
# Read only when a process starts. The user's own values win.
_TUNING = {
    "GOMP_SPINCOUNT": "10000",  # OpenMP's long spin starves it beside another busy program
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # huge pages, so fewer faults in large arrays
}


def open_pool(gpus: Sequence[str | None]) -> str:
    """Make the folder for this process's workers, which end when it does."""
    _sweep()
    folder = tempfile.TemporaryDirectory(prefix="howsure-")
    run = _locked(Path(folder.name, "run.lock"))
    Path(folder.name, "slots.json").write_text(json.dumps(gpus or [None]))

    def close() -> None:
        Path(folder.name, "slots.json").unlink(missing_ok=True)  # so that no other run sweeps it
        run.close()
        for alive in Path(folder.name).glob("*.alive"):
            _locked(alive).close()
        folder.cleanup()

    atexit.register(close)
    return folder.name


def _sweep() -> None:
    """Remove this user's folders that killed runs have left."""
    for slots in Path(tempfile.gettempdir()).glob("howsure-*/slots.json"):
        with suppress(OSError):
            if slots.stat().st_uid == os.getuid() and (run := _try_lock(slots.parent / "run.lock")):
                with run:
                    shutil.rmtree(slots.parent)


def post(folder: str, job: object) -> str:
    """Leave a job for a worker, and return its name. It may be too long for a command line."""
    text = json.dumps(job)
    name = f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.job"
    Path(folder, name).write_text(text)
    return name


class Deferred:
    """A job that is posted only when its name is written into a command.

    Snakemake evaluates the `params` of every job at each start, but runs few of them.
    """

    def __init__(self, name: Callable[[], str]) -> None:
        self._name, self._known = name, ""

    def __str__(self) -> str:
        self._known = self._known or self._name()
        return self._known


def submit(folder: Path, request: list[str]) -> int | str:
    """Run a task in the slot with the shortest queue. Returns what to exit with."""
    gpus = json.loads((folder / "slots.json").read_text())
    places = product(range(PLACES), range(len(gpus)))
    turns = ((slot, _try_lock(folder / f"{slot}.{place}.turn")) for place, slot in places)
    slot, turn = next(((slot, turn) for slot, turn in turns if turn), (0, None))
    with turn or _locked(folder / "0.0.turn"), socket.socket(socket.AF_UNIX) as connection:
        try:
            with _locked(folder / f"{slot}.door"):
                if alive := _try_lock(folder / f"{slot}.alive"):
                    _start(folder, slot, gpus[slot], alive)
                with chdir(folder):  # a socket's path may have only 100 characters
                    connection.connect(f"{slot}.socket")
            connection.sendall(json.dumps(request).encode() + b"\n")
            answer: int | str = json.loads(connection.makefile().readline())
        except (ConnectionError, json.JSONDecodeError):
            return "howsure: the worker process died; most often the system is out of memory"
    return answer


def _start(folder: Path, slot: int, gpu: str | None, alive: IO[bytes]) -> None:
    with alive, socket.socket(socket.AF_UNIX) as listener:
        with chdir(folder):
            Path(f"{slot}.socket").unlink(missing_ok=True)
            listener.bind(f"{slot}.socket")
        listener.listen()
        environment = _TUNING | os.environ | ({} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu})
        _spawn_worker(folder, listener.fileno(), alive.fileno(), environment)


def _spawn_worker(
    pool_directory: Path, listener_fd: int, alive_fd: int, environment: dict[str, str]
) -> None:
    arguments = map(str, (pool_directory, listener_fd, alive_fd))
    subprocess.Popen(
        [sys.executable, "-P", "-m", __spec__.name, *arguments],
        pass_fds=(listener_fd, alive_fd),
        stdin=subprocess.DEVNULL,
        env=environment,
    )


def _serve(folder: Path, listener_fd: int, alive_fd: int) -> NoReturn:
    def end_with_the_run() -> None:
        try:
            _locked(folder / "run.lock")
        finally:
            os._exit(0)

    threading.Thread(target=end_with_the_run, daemon=True).start()
    listener, environment = socket.socket(fileno=listener_fd), dict(os.environ)
    has_failed = False
    with ThreadPoolExecutor() as finishers:
        while not has_failed:
            connection, rest = listener.accept()[0], None
            with suppress(ConnectionError):  # a job was killed
                if request := connection.makefile().readline():
                    rest = _begin(folder, *json.loads(request))
            finishers.submit(_finish, connection, rest)
            has_failed = bool(rest) and not callable(rest)
    _spawn_worker(folder, listener_fd, alive_fd, environment)  # queued jobs stay connected
    os._exit(0)


def _begin(folder: Path, task: str, job: str, log: str, threads: str) -> Any:
    """Run a task. Returns the function that it left, if any, or else what to exit with."""
    module, function = task.split(":")
    return _attempt(
        lambda: getattr(importlib.import_module(module), function)(
            json.loads((folder / job).read_text()), int(threads)
        ),
        log,
    )


def _finish(connection: socket.socket, rest: Any) -> None:
    answer = _attempt(rest) if callable(rest) else rest
    with connection, suppress(ConnectionError):
        connection.sendall(json.dumps(answer or 0).encode() + b"\n")


def _attempt(work: Callable[[], Any], log: str | None = None) -> Any:
    import traceback

    from howsure.errors import exit_on_input_error
    from howsure.runs.jobs import logged

    try:
        with logged(log) if log else exit_on_input_error():
            rest = work()
    except SystemExit as stop:
        return stop.code or 1
    except Exception:
        return traceback.format_exc()
    return rest if callable(rest) else 0


def _locked(path: Path, flags: int = 0) -> IO[bytes]:
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | flags)
    except OSError:
        file.close()
        raise
    return file


def _try_lock(path: Path) -> IO[bytes] | None:
    try:
        return _locked(path, fcntl.LOCK_NB)
    except BlockingIOError:
        return None


if __name__ == "__main__":
    pool, *rest = sys.argv[1:]
    try:
        if len(rest) == 2:
            _serve(Path(pool), *map(int, rest))
        sys.exit(submit(Path(pool), rest))
    except KeyboardInterrupt:
        sys.exit(130)
