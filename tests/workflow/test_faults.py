"""Faults in a run. After each, the same command ends with an unbroken run's tables."""

import os
import pty
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from pandas.testing import assert_frame_equal
from small_study import CASES, HOWSURE, NETWORK, configure, lay_out, run, table, waiting

from howsure import settings

TABLES = [f"results/tables/{name}.tsv" for name in ("correlation", "dice", "split")]
CORES = ["--cores", "8"]  # the same in every run whose bytes are compared
OURS = [HOWSURE, "run", *TABLES, *CORES, "--configfile", "study.yaml"]
PLAIN = [Path(sys.executable).with_name("snakemake"), *OURS[2:], "-s", settings.ROOT / "Snakefile"]
PLAIN += ["--resources", "gpu=1"]
WEIGHTS = "results/model/weights.pt"


def prepare(folder):
    """Two subjects train a small network, one validates and two are tested."""
    lay_out(folder, 5)
    normed = NETWORK.replace("nn.Dropout3d()", "nn.BatchNorm3d(8), nn.Dropout3d(0.1)")
    (folder / "network.py").write_text(normed)
    set_steps(folder, 110)
    return folder


def set_steps(folder, steps):
    model, training = {"factory": "network.py:make"}, {"steps": steps}
    configure(folder, model=model, training=training, split=[2, 1, 2], cases=CASES[:2], samples=4)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = prepare(tmp_path_factory.mktemp("unbroken"))
    run(folder, *TABLES, *CORES)
    return folder


@pytest.fixture
def trained(unbroken, tmp_path):
    """The study with nothing but its training done."""
    folder = shutil.copytree(unbroken, tmp_path / "study")
    for name in ("maps", "predictions", "stability", "tables", "logs"):
        shutil.rmtree(folder / "results" / name)
    return folder


@contextmanager
def running(folder, command=OURS, **options):
    """The run has a session and a temporary folder of its own."""
    (folder / "tmp").mkdir(exist_ok=True)
    environment = os.environ | {"TMPDIR": str(folder / "tmp")}
    with (folder / "output.txt").open("w") as output:
        streams = {"stdout": output, "stderr": output} | options
        process = subprocess.Popen(
            command, cwd=folder, env=environment, start_new_session=True, **streams
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def reach(process, folder, pattern):
    while not any(folder.glob(pattern)):
        assert process.poll() is None, (folder / "output.txt").read_text()
        time.sleep(0.005)


def survivors(process):
    """The processes of the run's session that are still there after ample time to end."""
    for _ in range(300):
        alive = []
        for other in psutil.process_iter():
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                if os.getsid(other.pid) == process.pid and other.status() != psutil.STATUS_ZOMBIE:
                    alive.append(other.cmdline())
        if not alive:
            break
        time.sleep(0.1)
    return alive


def finish(folder, unbroken, command=OURS):
    with running(folder, command) as process:
        assert process.wait() == 0, (folder / "output.txt").read_text()
        assert survivors(process) == []
    for name in [*TABLES, WEIGHTS]:
        assert (folder / name).read_bytes() == (unbroken / name).read_bytes(), name
    for pattern in ("**/*.partial", "tmp/howsure-*", "results/model/in_progress"):
        assert list(folder.glob(pattern)) == []


def written(folder, pattern="results/maps/*/*/*"):
    return {path: path.stat().st_mtime_ns for path in folder.glob(pattern)}


def scan_of(folder, part, place=0, kind="t2"):
    name = table(folder, "split", split=part)["subject"].iloc[place]
    return Path("data", name, f"{name}_{kind}.nii.gz")


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def test_kills_in_training_sampling_and_aggregation_cost_only_the_work_in_hand(unbroken, tmp_path):
    folder, rng = prepare(tmp_path), np.random.default_rng(0)
    stages = ["model/in_progress/*.pt", "maps/*/*/*.nii.gz", "stability/*/*.nii.gz"]
    kills = zip(stages, (PLAIN, OURS, PLAIN), (os.kill, os.killpg, os.kill), strict=True)
    kept = {}
    for stage, command, kill in kills:
        with running(folder, command) as process:
            reach(process, folder, f"results/{stage}")
            time.sleep(rng.uniform(0, 0.05))
            kill(process.pid, signal.SIGKILL)
            assert survivors(process) == []
        kept = kept or written(folder, WEIGHTS)
    assert "step 10 of" not in (folder / "results/logs/train.log").read_text()
    finish(folder, unbroken, PLAIN)
    assert written(folder, WEIGHTS) == kept


def test_one_core_gives_the_same_weights_and_tables_within_the_tolerance(unbroken, tmp_path):
    run(prepare(tmp_path), *TABLES, "--cores", "1")
    assert (tmp_path / WEIGHTS).read_bytes() == (unbroken / WEIGHTS).read_bytes()
    for name in ("correlation", "dice"):
        assert_frame_equal(table(tmp_path, name), table(unbroken, name), rtol=0, atol=1e-4)


def test_a_second_run_is_refused_and_a_dry_run_changes_nothing(trained, unbroken):
    with running(trained) as first:
        reach(first, trained, "results/logs")
        os.killpg(first.pid, signal.SIGSTOP)
        before = written(trained, "results/**/*") | written(trained, ".snakemake/howsure/*")
        refusal = run(trained, *TABLES, "--config", "seed=1", fails=True)
        assert f"another run is using this folder (process {first.pid}" in refusal
        assert waiting(trained, *TABLES)["tabulate"] == 1
        assert before == written(trained, "results/**/*") | written(trained, ".snakemake/howsure/*")
        os.killpg(first.pid, signal.SIGCONT)
        assert first.wait() == 0
    assert (trained / TABLES[0]).read_text() == (unbroken / TABLES[0]).read_text()


@pytest.mark.parametrize(
    ("kill", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_a_signal_ends_even_a_long_job_and_the_earlier_weights_are_kept(
    trained, unbroken, kill, number
):
    set_steps(trained, 10**6)
    with running(trained) as process:
        reach(process, trained, "results/model/in_progress")
        kill(process.pid, number)
        assert process.wait(60) == 128 + number
        assert survivors(process) == []
    *_, note, _, last = (trained / "output.txt").read_text().splitlines()
    assert last.startswith("howsure: stopped. The same command goes on")
    assert (trained / note.split()[-1]).read_bytes() == (unbroken / WEIGHTS).read_bytes()


def test_a_write_that_finds_no_room_is_explained_in_a_line(trained, unbroken):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    message = run(trained, *TABLES, *CORES, fails=True, preexec_fn=limit)
    assert "howsure: the disk is full (File too large). Make room" in message
    assert len(message.partition("howsure: ")[2].splitlines()) <= 3
    finish(trained, unbroken)


def test_a_disk_that_fills_and_then_has_no_room_at_all_is_survived(unbroken, tmp_path):
    folder = prepare(tmp_path)
    (folder / "disk").mkdir()
    mount = "mount -t tmpfs -o size=64m none disk"
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    if not shutil.which("unshare") or subprocess.run([*unshare, mount], cwd=folder).returncode:
        pytest.skip("needs to mount a small file system")
    script = f"""{mount}; cp -a {unbroken}/. disk; cd disk
        rm -r results/maps results/stability results/tables
        fill() {{ cat /dev/zero >> ballast || truncate --size=-$1 ballast; }} 2> /dev/null
        fill 150K; "$@" 2> ../first.txt && exit 1
        fill 0; "$@" 2> ../second.txt && exit 1
        rm ballast; "$@"; cp -a results .."""
    subprocess.run([*unshare, script, "sh", *OURS], cwd=folder, check=True)
    for name in ("first.txt", "second.txt"):
        before, _, message = (folder / name).read_text().partition("howsure: ")
        assert message.startswith("the disk is full (No space left on device)")
        assert len((before + message).splitlines()) <= 6
    for name in TABLES:
        assert (folder / name).read_text() == (unbroken / name).read_text()


def test_emptied_state_files_leave_nothing_stale_and_no_map_redone(unbroken, tmp_path):
    folder = shutil.copytree(unbroken, tmp_path / "study")
    for path in folder.glob(".snakemake/metadata/*"):
        cut_short(path)
    assert set(waiting(folder, *TABLES)) == {"split", "summarise", "tabulate"}
    for path in [*folder.glob(".snakemake/howsure/*.*"), folder / "results/.last_run.json"]:
        path.write_bytes(b"")
    before = written(folder)
    finish(folder, unbroken)
    assert written(folder) == before


def test_a_truncated_scan_holds_back_only_its_subject_and_the_studys_tables(trained, unbroken):
    scan, other = scan_of(unbroken, "test"), scan_of(unbroken, "test", 1).parent.name
    cut_short(trained / scan)
    assert f"howsure: {scan}: is unreadable" in run(trained, "maps", *TABLES, *CORES, fails=True)
    assert (trained / f"results/stability/{other}/summary.npz").exists()
    assert (
        trained / "results/model/model.json"
    ).exists()  # though tried on this subject by default
    assert [path.name for path in trained.glob("results/tables/*")] == ["split.tsv"]
    assert (trained / TABLES[-1]).read_text() == (unbroken / TABLES[-1]).read_text()
    before = written(trained, f"results/*/{other}/**/*") | written(trained, WEIGHTS)
    shutil.copy(unbroken / scan, trained / scan)
    finish(trained, unbroken)
    assert written(trained, f"results/*/{other}/**/*") | written(trained, WEIGHTS) == before


def test_a_truncated_training_label_stops_the_training_and_deletes_nothing(unbroken, tmp_path):
    folder = shutil.copytree(unbroken, tmp_path / "study")
    label = scan_of(unbroken, "train", kind="seg")
    cut_short(folder / label)
    message = run(folder, *TABLES, fails=True)
    assert f"howsure: {label}: is unreadable" in message
    assert "Training needs every" in message
    shutil.copy(unbroken / label, folder / label)
    assert "Nothing to be done" in run(folder, *TABLES)


def test_a_scan_cut_short_during_a_run_stops_only_its_subject(trained, unbroken):
    scan, other = scan_of(unbroken, "test"), scan_of(unbroken, "test", 1).parent.name
    with running(trained) as process:
        reach(process, trained, "results/logs")
        cut_short(trained / scan)
        assert process.wait() == 1
    output = (trained / "output.txt").read_text()
    assert output.count(f"{scan}: is unreadable") == 1
    assert "Its log: results/logs/" in output
    assert (trained / f"results/stability/{other}/summary.npz").exists()
    assert not (trained / TABLES[0]).exists()


def test_a_terminal_gets_one_line_of_progress_and_the_log_gets_the_job_blocks(trained):
    reader, writer = pty.openpty()
    shown = b""
    with running(trained, stderr=writer) as process:
        os.close(writer)
        with suppress(OSError):  # which is how a terminal says that it was closed
            while chunk := os.read(reader, 4096):
                shown += chunk
        assert process.wait() == 0
    os.close(reader)
    assert b"jobs done, about " in shown
    assert shown.count(b"\n") <= 4
    assert "rule sample:" in max(trained.glob(".snakemake/log/*")).read_text()
    (trained / TABLES[-1]).unlink()
    assert "rule split:" in run(trained, *TABLES, env=os.environ | {"HOWSURE_PROGRESS": "0"})
