"""Clusters, conda and several GPUs, through the commands in docs/clusters.md."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/clusters.md").read_text()
COMMANDS = re.findall(r"^howsure run .*", MANUAL.replace("\\\n", ""), re.M)
lay_out = runpy.run_path(str(ROOT / "benchmarks/workflow.py"))["lay_out"]
CASES = [{"name": f"drop{n}", "dropout": n / 10} for n in (1, 2, 3)]
TABLES = ["results/tables/correlation.tsv", "results/tables/noise.tsv"]
SLURM = ["--configfile", "study.yaml", "--profile", "slurm"]
NETWORK_RULES = {"check_model", "train", "predict", "sample"}

# It notes each process that builds it, and stalls after two cases while the file `hold` exists.
WATCHED = """
import glob, os, time
from torch import nn

class Net(nn.Sequential):
    def forward(self, x):
        while os.path.exists("hold") and len(glob.glob("results/maps/s00000/*/mean.json")) > 1:
            open("held", "w").close()
            time.sleep(0.1)
        return super().forward(x)

def make():
    with open("workers", "a") as file:
        print(os.getpid(), os.environ.get("CUDA_VISIBLE_DEVICES"), file=file)
    return Net(nn.Conv3d(4, 4, 1), nn.Dropout3d(), nn.Conv3d(4, 3, 1))
"""
CANCELLING = """
touch hold
timeout 600 "$@" & run=$!
until [ -e held ]; do kill -0 $run || exit; sleep 0.1; done
cp -al results/maps/s00000 before
scancel "$(squeue -h -o %i)"
while [ -n "$(squeue -h)" ]; do sleep 0.1; done
rm hold
wait $run
squeue -h --states=all --sort=i -O Comment:99,State,MinMemory,TimeLimit,tres-per-job > submissions
"""


def run(folder, *command, fails=False, **changes):
    path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path} | changes
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert bool(done.returncode) == fails, done.stderr[-3000:]
    return done.stdout + done.stderr


def asked_for(output):
    """The resources of each rule in a dry run."""
    jobs = re.findall(r"rule (\w+):\n.*?resources: (.*?)\n", output, re.S)
    return {rule: dict(re.findall(r"(\w+)=([^,]+)", listed)) for rule, listed in jobs}


def workers(folder):
    return dict(line.split() for line in (folder / "workers").read_text().splitlines())


def mock_smi(folder, script):
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "nvidia-smi").chmod(0o755)


@pytest.fixture
def study(tmp_path):
    folder = tmp_path / "study"
    folder.mkdir()
    lay_out(folder, 1, cases=CASES)
    (folder / "network.py").write_text(WATCHED)
    return folder


def test_the_papers_study_is_about_a_hundred_submissions(tmp_path):
    lay_out(tmp_path, 78)
    output = run(tmp_path, "howsure", "run", "-n", *SLURM)
    assert re.search(r"^sample +1092$", output, re.M)
    groups = Counter(re.findall(r"Group job ([a-z]+)", output))
    assert groups == {"network": 78, "subjects": 10, "study": 1}
    assert set(re.findall(r"^rule (\w+):", output, re.M)) <= {"check_model", "all", "report"}


def test_only_the_networks_rules_ask_for_a_gpu_and_all_for_memory_and_time(tmp_path):
    asked = asked_for(run(tmp_path, "howsure", "run", "-n", "--profile", "slurm"))
    assert {"radiomics_lesion", "summarise"} < set(asked)
    assert {rule for rule in asked if asked[rule].get("gpu") == "1"} == NETWORK_RULES
    assert all(int(one["mem_mb"]) > 1000 and int(one["runtime"]) > 1 for one in asked.values())


@pytest.mark.parametrize("command", [c for c in COMMANDS if "--executor" not in c])
def test_the_manuals_commands_are_accepted(study, command):
    if "conda" in command and not shutil.which("conda"):
        pytest.skip("needs conda")
    site = re.search(r"```yaml\n(.*?)```", MANUAL, re.S)[1]
    (study / "site").mkdir()
    (study / "site/config.yaml").write_text(site)
    asked = asked_for(run(study, *shlex.split(command), "-n"))
    if "slurm" in command:
        assert asked["sample"]["gpu"] == ("0" if "gpu=0" in command else "1")
    if "site" in command:
        partition = yaml.safe_load(site)["set-resources"]["sample"]["slurm_partition"]
        assert (
            asked["sample"]["slurm_partition"] == asked["predict"]["slurm_partition"] == partition
        )
        assert asked["summarise"]["share"] == "25"
    assert "tabulate" in asked


def test_each_gpu_within_cuda_visible_devices_gets_one_worker(study):
    """Only Snakemake is told of these GPUs, so the workers compute on the CPU."""
    mock_smi(study, "echo No devices were found; exit 6")
    command = "howsure run maps --configfile study.yaml --cores 8 --resources gpu=2"
    run(study, *command.split(), CUDA_VISIBLE_DEVICES="93,95,97")
    assert sorted(workers(study).values()) == ["93", "95"]
    logs = "".join(path.read_text() for path in study.glob("results/logs/**/*.log"))
    logged = re.findall(r"CUDA_VISIBLE_DEVICES=(\d+); process (\d+)", logs)
    assert {process: gpu for gpu, process in logged} == workers(study)


def test_an_unusable_gpu_stops_the_run_and_choosing_the_cpu_keeps_the_keys(study):
    command = ["howsure", "run", "results/model/model.json", "--configfile", "study.yaml"]
    mock_smi(study, "echo 0")
    output = run(study, *command, fails=True, CUDA_VISIBLE_DEVICES="99")
    assert "set segmentation.device to cpu" in " ".join(output.split())
    assert "Traceback" not in output
    run(study, *command, "--config", "segmentation={device: cpu}", CUDA_VISIBLE_DEVICES="99")
    assert "Nothing to be done" in run(study, *command, "-n")


def test_on_slurm_a_cancelled_job_keeps_its_cases_and_the_tables_are_the_local_ones(shared, study):
    tool = shared / "tools/with-slurm"
    if not (tool.exists() and shutil.which("slurmctld") and os.geteuid() == 0):
        pytest.skip("needs ../shared/tools/with-slurm, Debian's slurm-wlm, and root")
    local = shutil.copytree(study, study.with_name("local"))
    run(local, "howsure", "run", *TABLES, "--configfile", "study.yaml")

    command = ["howsure", "run", *TABLES, *SLURM, "--slurm-init-seconds-before-status-checks=1"]
    run(study, tool, "bash", "-ec", CANCELLING, "-", *command)

    for table in (local / "results/tables").iterdir():
        assert (study / "results/tables" / table.name).read_text() == table.read_text()
    finished = list(study.glob("before/*/mean.json"))
    assert len(finished) == 2
    for path in finished:
        assert path.samefile(study / "results/maps/s00000" / path.parent.name / path.name)
    assert len(workers(study)) == 2  # one for the cancelled submission, and one for its retry
    assert not (study / ".snakemake/howsure/kept").exists()

    cancelled, retried, *others = map(str.split, (study / "submissions").read_text().splitlines())
    assert [job[1] for job in (cancelled, retried, *others)] == ["CANCELLED", *3 * ["COMPLETED"]]
    assert int(retried[2].rstrip("M")) == 2 * int(cancelled[2].rstrip("M"))
    assert (cancelled[3], retried[3]) == ("11:00", "33:00")
    assert ["gpu" in job[4] for job in (cancelled, retried, *others)] == [True, True, False, False]
    assert "Nothing to be done" in run(study, "howsure", "run", *TABLES, *SLURM[:2], "-n")
