"""The ways in besides `howsure run`: as another workflow's module, and as the catalog expects."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import small_study
import yaml
from manual import ROOT, example

PAGE = "docs/install.md"
EXAMPLE = example(PAGE, "snakemake")
USE = "use rule * from howsure as howsure_*"
PART = '        config["howsure"]\n'


def shell(folder, command, fails=False):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, shell=True, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True
    )
    said = (done.stdout + done.stderr).decode()
    assert bool(done.returncode) == fails, said[-3000:]
    return said


def planned(folder, snakefile=None, options=""):
    if snakefile:
        (folder / "Snakefile").write_text(snakefile)
    said = shell(folder, f"snakemake -n {options}")
    return {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", said, re.M)}


@pytest.fixture
def folder(tmp_path):
    small_study.lay_out(tmp_path, 1)
    (tmp_path / "config.yaml").write_text(example(PAGE, "yaml"))
    (tmp_path / "Snakefile").write_text(EXAMPLE)
    return tmp_path


def test_another_workflow_runs_its_own_study_and_reads_the_result(folder):
    again = "\nuse rule sample from howsure as howsure_sample with:\n    retries: 1\n"
    (folder / "Snakefile").write_text(EXAMPLE + again)
    shell(folder, example(PAGE, "sh", "snakemake"))
    rows = [row.split("\t")[:3] for row in (folder / "plain_dice.tsv").read_text().splitlines()]
    assert rows == [[small_study.SUBJECT, r, "plain"] for r in ("whole", "core", "enhancing")]
    assert {path.name for path in folder.glob("results/maps/*/*")} == {"drop", "bias"}
    assert not (folder / "results/synthetic").exists()
    assert not (folder / "results/report.html").exists()

    # The same settings by other routes mean the same maps. Snakemake leaves this 4 as text.
    assert not planned(folder, options="--config 'howsure={segmentation: {samples: 4}}'")
    own = yaml.safe_load(example(PAGE, "yaml"))["howsure"]
    (folder / "study.yaml").write_text(yaml.safe_dump(own))
    assert "sample" not in small_study.waiting(folder)

    # A result of theirs that Snakemake has no record of is theirs to judge.
    shell(folder, "snakemake --cleanup-metadata plain_dice.tsv")
    assert not planned(folder)


def test_the_catalogs_module_keeps_its_rules_names_and_its_default_target(folder):
    snakefile = f"""
configfile: "study.yaml"
module howsure:
    snakefile: "{ROOT}/workflow/Snakefile"
    config: config
use rule * from howsure
"""
    jobs = planned(folder, snakefile)
    assert (jobs["all"], jobs["sample"], jobs["write_report"]) == (1, 3, 1)
    assert not {"phantoms", "train"} & set(jobs)
    theirs = (
        snakefile.rstrip() + ' exclude all\n\nrule all:\n    input: "results/tables/split.tsv"\n'
    )
    assert planned(folder, theirs) == {"all": 1, "split": 1, "total": 2}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (PART, PART + '    prefix: "sure"\n', "cannot take `prefix:`"),
        ("    config:\n" + PART, "", "has no config"),
        (PART, "        config\n", "`title` is an unknown key"),
        (USE, "include: SNAKEFILE", "would lose your config"),
        (USE, USE + '\nworkdir: "elsewhere"', "must come before"),
        (
            USE,
            USE + "\nmodule demo:\n    snakefile: SNAKEFILE\n    config: {}\nuse rule * from demo",
            "would write the same files",
        ),
    ],
    ids=["prefix", "no config", "foreign keys", "include", "late workdir", "two configs"],
)
def test_what_cannot_work_is_refused(folder, old, new, cause):
    assert old in EXAMPLE
    (folder / "Snakefile").write_text(EXAMPLE.replace(old, new))
    said = shell(folder, "snakemake -n", fails=True)
    assert cause in said
    assert "Traceback" not in said


@pytest.mark.parametrize("entry", ["", "-s workflow/Snakefile"])
def test_the_checkout_runs_a_study_in_another_folder(folder, entry):
    jobs = planned(ROOT, options=f"{entry} --directory {folder} --configfile {folder}/study.yaml")
    assert (jobs["all"], jobs["sample"], jobs["write_report"]) == (1, 3, 1)
