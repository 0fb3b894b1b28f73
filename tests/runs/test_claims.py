import errno
import os
import socket
import subprocess
import sys

import pytest

from howsure.runs import claims

JOB = """
import sys
from howsure.runs import claims
claims._BEAT, claims._BEATS_ORPHANED = 0.02, int(sys.argv[1])
claims.end_with_run()
print("working", flush=True)
input()
"""


@pytest.fixture(autouse=True)
def _quickly(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(claims, "_BEAT", 0.02)
    monkeypatch.setattr(claims, "_BEATS_MISSED", 25)


def refuse(*arguments):
    raise OSError(errno.ENOLCK, "No locks available")


@pytest.mark.parametrize("flock", ["sound", "missing", "for one machine"])
def test_a_live_run_keeps_its_folder_and_a_dead_one_does_not(flock, monkeypatch):
    if flock != "sound":
        monkeypatch.setattr(
            claims.fcntl, "flock", refuse if flock == "missing" else lambda *a: None
        )
    first = claims.Claim()
    first.sign()
    monkeypatch.setattr(socket, "gethostname", lambda: "another")
    assert not claims.Claim()
    first.signature = ""  # so that it leaves its signature behind, as when killed
    first.release()
    second = claims.Claim()
    assert second
    second.release()


def start_job(signature, beats):
    command, environment = [sys.executable, "-c", JOB, beats], {claims.VARIABLE: signature}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, env=os.environ | environment, text=True, **pipes)


@pytest.mark.parametrize("fate", ["replaced", "silent"])
def test_a_job_on_another_machine_ends_after_its_run(fate, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "login-node")
    run = claims.Claim()
    run.sign()
    signature = run.signature
    with start_job(signature, "50" if fate == "silent" else "100000") as job:
        assert job.stdout.readline() == "working\n"
        run.signature = ""
        run.release()
        if fate == "replaced":
            run = claims.Claim()
            run.sign()
            with start_job(signature, "100000") as queued:
                assert queued.communicate("\n")[0] == ""
            run.release()
        assert job.wait(30) == 1
