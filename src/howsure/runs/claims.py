"""One run at a time in a folder, and no process after its run.

A run holds an flock, which the system frees however the holder dies. Some network file systems
have no flock, or keep it to one machine, so the run also signs a file and touches it every second.
Jobs find that signature in their environment, and watch it.
"""

import fcntl
import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

from howsure.state import STATE

VARIABLE = "HOWSURE_RUN"
_LOCK, _SIGNED = STATE / "run.lock", STATE / "run.txt"
_BEAT = 1.0  # seconds between two touches
_BEATS_MISSED = 5  # before another run may take the folder
_BEATS_ORPHANED = 120  # before a job on another machine gives its run up


class Claim:
    """This process's hold on the working folder. It is false if another run has the folder."""

    def __init__(self) -> None:
        STATE.mkdir(parents=True, exist_ok=True)
        self.signature = ""
        self._signed, self._released = _SIGNED.absolute(), threading.Event()
        self._lock = _LOCK.open("ab")
        if not self._is_free():
            self._lock.close()

    def __bool__(self) -> bool:
        return not self._lock.closed

    def sign(self) -> None:
        self.signature = f"{uuid.uuid4().hex} {socket.gethostname()} {os.getpid()}"
        # In place: over NFS, other machines may go on seeing a file that has been replaced.
        self._signed.write_text(self.signature)
        threading.Thread(target=self._beat, daemon=True).start()

    def release(self) -> None:
        if self and self.signature:
            with suppress(OSError):
                self._signed.write_text("")
        self._released.set()
        self._lock.close()

    def _is_free(self) -> bool:
        for _ in range(20):  # a dry run holds the lock for a moment, and so does a dying process
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(_BEAT / 20)
            except OSError:
                return not _is_beating(self._signed)
            else:
                return _is_here(_read(self._signed)[0]) or not _is_beating(self._signed)
        return False

    def _beat(self) -> None:
        while not self._released.wait(_BEAT):
            with suppress(OSError):
                os.utime(self._signed)


def holder() -> str:
    """Which process has the folder, in words."""
    _, *where = (_read(_SIGNED)[0] or "").split() or [""]
    return f"process {where[1]} on {where[0]}" if len(where) == 2 else "it has only just started"


@cache
def end_with_run() -> None:
    """End this process as soon as the run that started it is over, even by `kill -9`."""
    if not (signature := os.environ.get(VARIABLE)):
        return
    import psutil

    signed, here = _SIGNED.absolute(), _is_here(signature)
    last, heard = 0, time.monotonic()

    def look() -> None:
        nonlocal last, heard
        text, touched = _read(signed)
        if touched != last or text is None:
            last, heard = touched, time.monotonic()
        if here:
            try:
                over = psutil.Process(int(signature.split()[-1])).status() == psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                over = True
        else:
            over = time.monotonic() - heard > _BEATS_ORPHANED * _BEAT
        if over or text not in (signature, None):
            os._exit(1)  # with no tidying up: by now the outputs may be another run's

    def watch() -> None:
        while True:
            time.sleep(_BEAT / 5 if here else _BEAT)
            look()

    look()
    threading.Thread(target=watch, daemon=True).start()


def _is_here(signature: str | None) -> bool:
    return (signature or "").split()[1:2] == [socket.gethostname()]


def _is_beating(path: Path) -> bool:
    """Found by watching, since two machines' clocks need not agree."""
    first = _read(path)
    for _ in range(_BEATS_MISSED if first[0] else 0):
        time.sleep(_BEAT)
        if (now := _read(path)) != first:
            return bool(now[0])
    return False


def _read(path: Path) -> tuple[str | None, int]:
    """A file's text and time. Opening it makes NFS look at both afresh."""
    try:
        with path.open(errors="replace") as file:
            return file.read(), os.fstat(file.fileno()).st_mtime_ns
    except OSError:
        return None, 0
