import os
import subprocess
import sys
import time

import psutil
import pytest

TASKS = """
import os, time
from howsure.errors import InputError

def report(job, threads):
    time.sleep(job.get("sleep", 0))
    with open("seen", "a") as file:
        gpu = os.environ.get("CUDA_VISIBLE_DEVICES")
        print(os.getpid(), gpu, len(job.get("text", "")), file=file)

def tuning(job, threads):
    with open("seen", "a") as file:
        print(os.environ["GOMP_SPINCOUNT"], os.environ["GLIBC_TUNABLES"], file=file)

def refuse(job, threads):
    raise InputError("a.nii: is wrong")

def wait_for(name):
    for _ in range(1500):
        if os.path.exists(name):
            return
        time.sleep(0.02)
    raise InputError(f"{name} never came")

def leave_some(job, threads):
    open(job["makes"], "w").close()
    return lambda: wait_for(job["needs"])

def fail_late(job, threads):
    return lambda: refuse(job, threads)

def fail_permanently(job, threads):
    report(job, threads)
    wait_for("queued")
    globals()["report"] = refuse
    raise RuntimeError("CUDA error: an illegal memory access was encountered")

def die(job, threads):
    os._exit(9)
"""
OWNER = """
import subprocess, sys
from howsure.runs.worker import open_pool, post
pool = open_pool({gpus})
def start(task, **job):
    request = [pool, "tasks:" + task, post(pool, job), "log", "1"]
    return subprocess.Popen([sys.executable, "-m", "howsure.runs.worker", *request])
"""


@pytest.fixture
def owner(tmp_path):
    (tmp_path / "tasks.py").write_text(TASKS)

    def start(code, gpus=()):
        command = [sys.executable, "-c", OWNER.format(gpus=list(gpus)) + code]
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "TMPDIR": str(tmp_path)}
        return subprocess.Popen(
            command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True
        )

    return start


def seen(folder):
    return [line.split() for line in (folder / "seen").read_text().splitlines()]


def ended(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def test_jobs_of_any_length_share_one_process_that_ends_with_the_run(owner, tmp_path):
    owner("for n in (1, 500_000): start('report', text='x' * n).wait()").communicate()
    (first, _, short), (second, _, long) = seen(tmp_path)
    assert (first, short, long) == (second, "1", "500000")
    assert eventually(lambda: ended(first))
    assert not list(tmp_path.glob("howsure-*"))


def test_jobs_at_the_same_time_get_a_gpu_each(owner, tmp_path):
    owner(
        "[job.wait() for job in [start('report', sleep=2) for _ in 'ab']]", ["3", "5"]
    ).communicate()
    assert sorted(gpu for _, gpu, _ in seen(tmp_path)) == ["3", "5"]


def test_a_busy_worker_ends_when_its_run_is_killed(owner, tmp_path):
    process = owner("start('report').wait(); start('report', sleep=600).wait()")
    assert eventually(lambda: (tmp_path / "seen").exists() and seen(tmp_path))
    process.kill()
    process.communicate()
    assert eventually(lambda: ended(seen(tmp_path)[0][0]))


def test_failures_are_explained_and_the_next_job_still_runs(owner, tmp_path):
    process = owner("assert [start(t).wait() for t in ('refuse', 'die', 'report')] == [1, 1, 0]")
    message = process.communicate()[1]
    assert process.returncode == 0, message
    assert "a.nii: is wrong" in message
    assert "worker process died" in message
    assert "Traceback" not in message


def test_a_failed_task_gives_the_queued_job_a_new_process_on_the_same_gpu(owner, tmp_path):
    process = owner(
        "import os, time\n"
        "first = start('fail_permanently')\n"
        "while not os.path.exists('seen'): time.sleep(0.02)\n"
        "second = start('report'); time.sleep(1); open('queued', 'w')\n"
        "assert [first.wait(), second.wait()] == [1, 0]",
        ["3"],
    )
    stderr_text = process.communicate()[1]
    assert process.returncode == 0, stderr_text
    (first_pid, first_gpu, _), (second_pid, second_gpu, _) = seen(tmp_path)
    assert first_pid != second_pid
    assert first_gpu == second_gpu == "3"
    assert eventually(lambda: ended(first_pid) and ended(second_pid))


def test_what_a_task_leaves_runs_beside_the_next_task(owner):
    """Neither job can end until the other has begun."""
    process = owner(
        "jobs = [start('leave_some', makes=a, needs=b) for a, b in ('ab', 'ba')]\n"
        "assert [job.wait() for job in jobs] == [0, 0]\n"
        "assert start('fail_late').wait() == 1"
    )
    message = process.communicate()[1]
    assert process.returncode == 0, message
    assert message.strip() == "howsure: a.nii: is wrong"


def test_a_killed_runs_folder_is_removed_by_the_next_but_a_live_runs_is_not(owner, tmp_path):
    first = owner("import time; time.sleep(600)")
    assert eventually(lambda: list(tmp_path.glob("howsure-*/slots.json")))
    owner("").communicate()
    assert len(list(tmp_path.glob("howsure-*"))) == 1
    first.kill()
    first.communicate()
    owner("").communicate()
    assert not list(tmp_path.glob("howsure-*"))


def test_a_worker_is_tuned_except_where_the_user_has_chosen(owner, tmp_path, monkeypatch):
    monkeypatch.setenv("GOMP_SPINCOUNT", "7")
    monkeypatch.delenv("GLIBC_TUNABLES", raising=False)
    owner("start('tuning').wait()").communicate()
    assert seen(tmp_path) == [["7", "glibc.malloc.hugetlb=1"]]
