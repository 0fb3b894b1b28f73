"""`howsure init`, `howsure check` and the start of `howsure run`, as users type them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from small_models import write_bundle
from subjects_on_disk import REGIONS, SCANS, coded, save, write_brats

from howsure import cli
from howsure.amounts import duration, size

CHECK = ["check", "--configfile", "config.yaml"]
FACTORY = """
from torch import nn

def net():
    return nn.Sequential(nn.Dropout3d(), nn.Conv3d(4, 3, 1))
"""


@pytest.fixture
def howsure(tmp_path, monkeypatch, capsys):
    """Run a command in this process, in an empty folder. Gives all that it says."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["howsure", *map(str, arguments)])
        if not fails:
            cli.main()
            return capsys.readouterr().out
        with pytest.raises(SystemExit) as stop:
            cli.main()
        assert stop.value.code.startswith("howsure: ")
        return capsys.readouterr().out + stop.value.code

    return run


def written(half):
    return yaml.safe_load(Path("config.yaml").read_text())[half]


def study_with_a_model(howsure, inputs=(0, 1, 2), outputs=(0, 1, 2)):
    """Region i is bright in scan i, and the network reads `outputs` off its `inputs`."""
    write_brats("data", "s1", "s2")
    for name in ("s1", "s2"):
        for modality, region in zip(("t1", "t1ce", "t2"), REGIONS, strict=True):
            save(f"data/{name}/{name}_{modality}.nii.gz", 100.0 + 100 * region)
    weight = 9 * torch.eye(4)[[inputs[region] for region in outputs], :, None, None, None]
    torch.save({"1.weight": weight, "1.bias": torch.zeros(3)}, "weights.pt")
    Path("bright_net.py").write_text(FACTORY)
    howsure("init", "data", "--model", "weights.pt", "--factory", "bright_net.py:net")


def test_help_imports_nothing_heavy():
    code = "import sys, howsure.cli as c; c._parser().format_help(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "torch", "yaml", "snakemake"} & set(modules)


def test_init_with_no_path_writes_a_config_for_the_demo_and_never_replaces_one(howsure):
    howsure("init")
    assert "synthetic demo" in howsure(*CHECK)
    Path("config.yaml").write_text("seed: 7")
    assert "exists, and is kept" in howsure("init", fails=True)
    assert Path("config.yaml").read_text() == "seed: 7"


@pytest.mark.parametrize("name", ["2020", "null", "my data: #1", "données"])
def test_init_writes_any_folders_name_as_text(howsure, name):
    write_brats(name, "HGG/s1")
    assert "a BraTS folder" in howsure("init", name)
    assert written("segmentation")["data"] == name


def test_init_takes_the_modalities_of_a_dataset_json(howsure):
    Path("dataset.json").write_text(
        json.dumps({"modality": {"0": "T2", "1": "ADC"}, "labels": {"0": "background", "1": "PZ"}})
    )
    howsure("init", ".")
    assert written("segmentation")["modalities"] == ["t2", "adc"]


@pytest.mark.parametrize(
    ("labels", "scheme"),
    [(coded(), "brats"), (255.0 * REGIONS[0], {"lesion": [1]}), (coded("decathlon"), None)],
)
def test_init_proposes_a_sheets_labels_only_where_they_are_plain(howsure, labels, scheme):
    save("a.nii", SCANS[0])
    save("b.nii", labels)
    Path("sheet.csv").write_text("Subject;DWI;age;Label\n1;a.nii;60;b.nii\n")
    assert "a sample sheet" in howsure("init", "sheet.csv")
    part = written("segmentation")
    assert (part["modalities"], part["labels"]) == (["dwi"], scheme)


def test_init_writes_nothing_for_what_it_does_not_recognise(howsure):
    assert "write a sample sheet" in howsure("init", ".", fails=True)
    assert "no such file" in howsure("init", "absent", fails=True)
    assert not Path("config.yaml").exists()


def test_a_radiomics_table_passes_from_init_to_check_with_its_notes(howsure):
    rows = [f"p{i // 2},{i * 7 % 11}.5,{i * 5 % 13},{i // 2 % 2}" for i in range(60)]
    Path("cohort.csv").write_text("\n".join(["Patient ID,Id,b,Target", *rows]))
    assert "a radiomics table" in howsure("init", "cohort.csv")
    assert written("radiomics")["id"] == "Patient ID"
    assert "`radiomics.candidates`" in howsure(*CHECK, fails=True)
    config = Path("config.yaml")
    config.write_text(config.read_text().replace("candidates:  # TO DO", 'candidates: ["*"]'))
    report = howsure(*CHECK)
    assert "Note: patients in several rows" in report
    assert report.endswith("No problems found.\n")


def test_check_refuses_a_cohort_of_images_that_cannot_carry_a_model(howsure):
    save("a.nii", SCANS[0])
    save("b.nii", 1.0 * REGIONS[0])
    Path("cohort.csv").write_text("id,image,mask,outcome\n1,a.nii,b.nii,0\n2,a.nii,b.nii,1\n")
    howsure("init", "cohort.csv")
    assert "too few training patients" in howsure(*CHECK, fails=True)


def test_check_tries_the_model_and_estimates_the_study_without_writing_results(howsure):
    study_with_a_model(howsure)
    report = howsure(*CHECK)
    assert "Dice: whole 1.00, core 1.00, enhancing 1.00" in report
    assert re.search(
        r"sampling .* for 2 subjects × 14 cases × 50 samples\n +memory .*\n +disk", report
    )
    assert not Path("results").exists()


def test_a_bundle_passes_from_init_to_check_with_its_own_order_of_modalities(howsure):
    write_brats("data", "s1")
    write_bundle(["T1c", "T1", "T2", "FLAIR"], ["Tumor core", "Whole tumor", "Enhancing tumor"])
    howsure("init", "data", "--model", "bundle")
    assert "Modalities: t1ce, t1, t2, flair" in howsure(*CHECK)


def test_check_estimates_training_too(howsure):
    study_with_a_model(howsure)
    report = howsure(*CHECK, "--config", "segmentation={model: {weights: null}}")
    assert "2 subjects (1 train, 1 test)" in report
    assert re.search(r"training +\d", report)
    assert "Dice" not in report


def test_check_names_swapped_channels_and_its_advice_mends_them(howsure):
    study_with_a_model(howsure, inputs=(3, 1, 2))
    assert "seems to take [flair, t1ce, t2, t1]" in howsure(*CHECK, fails=True)
    mended = howsure(*CHECK, "--config", "segmentation={modalities: [flair, t1ce, t2, t1]}")
    assert "Dice: whole 1.00" in mended


def test_check_names_swapped_regions(howsure):
    study_with_a_model(howsure, outputs=(1, 2, 0))
    assert "seems to give [core, enhancing, whole]" in howsure(*CHECK, fails=True)


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_config_that_cannot_be_read_gets_a_message_and_no_traceback(howsure, command):
    assert "No such file" in howsure(command, "--configfile", "config.yaml", fails=True)
    Path("config.yaml").write_text("seed: [1")
    assert "not valid YAML" in howsure(command, "--configfile", "config.yaml", fails=True)


def test_a_run_reads_numbers_as_typed_and_stops_before_any_work(tmp_path):
    write_brats(tmp_path / "data", "s1", "s2")
    (tmp_path / "data/s2/s2_t2.nii.gz").unlink()
    (tmp_path / "seed.yaml").write_text("seed: 1")
    (tmp_path / "c.yaml").write_text(
        "segmentation: {data: data, cases: [{name: a, dropout: 1e-2}]}"
    )
    options = ["--configfile", "c.yaml", "--configfile", "seed.yaml"]
    command = [Path(sys.executable).with_name("howsure"), "run", "maps", *options]
    command += ["--config", "segmentation={samples: 4}", "--cores", "1"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode
    assert "howsure: data/s2: has no t2 scan" in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "results").exists()


def test_estimates_have_two_digits():
    assert [duration(s) for s in (0.1, 100, 7000, 45_000)] == [
        "2 seconds",
        "100 seconds",
        "120 minutes",
        "12 hours",
    ]
    assert [size(b) for b in (3.14e6, 1.234e12)] == ["3.1 MB", "1,200 GB"]
