from pathlib import Path

import pytest
import yaml

from howsure import settings
from howsure.errors import InputError
from howsure.planning import make_plans


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(text, name="c.yaml", options=()):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return settings.load([name], options)


def refusal(*arguments):
    with pytest.raises(InputError) as caught:
        make_plans(load(*arguments))
    return str(caught.value)


@pytest.mark.parametrize("text", ["{}", "segmentation:\n  model:\n", "\ufeffseed: 0\r\n"])
def test_a_file_that_changes_nothing_gives_the_defaults(text):
    assert load(text) == yaml.safe_load(settings.DEFAULTS.read_text())
    assert not settings.faults(load(text))


def test_mappings_merge_but_cases_and_labels_are_replaced():
    text = "segmentation: {labels: {a: [1]}, samples: 3, cases: [{name: x, dropout: 0.1}]}"
    part = load(text, options=["segmentation={labels: {b: [2]}}"])["segmentation"]
    assert (part["labels"], part["samples"], len(part["cases"])) == ({"b": [2]}, 3, 1)
    assert part["split"] == [249, 42, 78]


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("1e-2", 0.01),
        (".5", 0.5),
        ("50.0", 50),
        ("1e3", 1000),
        ("010", "010"),
        ("1:30", "1:30"),
        ("2024-01-02", "2024-01-02"),
        (".nan", ".nan"),
        ("'3'", "3"),
        ("false", False),
    ],
)
def test_a_value_is_what_it_looks_like_in_a_file_and_on_the_command_line(typed, value):
    found = [
        load(f"segmentation:\n  samples: {typed}")["segmentation"]["samples"],
        load("{}", options=[f"segmentation={{samples: {typed}}}"])["segmentation"]["samples"],
    ]
    assert [(type(one), one) for one in found] == [(type(value), value)] * 2


def test_cases_can_share_settings_through_anchors():
    text = "segmentation: {cases: [&a {name: a, dropout: 0.1}, {<<: *a, name: b}]}"
    assert load(text)["segmentation"]["cases"][1] == {"name": "b", "dropout": 0.1}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "segmentation:\n  data: a\nsegmentation:\n  samples: 3",
            "line 3: is not valid YAML: `seg",
        ),
        ("segmentation:\n\tsamples: 3", "Indent with spaces"),
        ("seed: 1\n---\nseed: 2", "line 2"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("# an empty file would run the demo", "must hold keys and values"),
        ("- seed", "must hold keys and values"),
        ("seed: 1".encode("utf-16"), "Save it as UTF-8"),
        ("sead: 1", "`sead` is an unknown key; did you mean `seed`?"),
        ("segmentation:\nsamples: 3", "did you mean `segmentation.samples`?"),
        ("segmentation: {weights: a.pt}", "did you mean `segmentation.model.weights`?"),
        ("segmentation: data", "`segmentation` must be keys and values, not 'data'"),
        ("segmentation: {model: a.pt}", "`segmentation.model` must be keys and values"),
        ("segmentation: {samples: }", "not empty"),
        ("segmentation: {cases: [{name: a, dropout: 0,1}]}", "cases[0].1` is an unknown key"),
        ("segmentation: {cases: [{name: a}]}", "neither dropout nor a perturbation"),
        ("segmentation: {cases: [{name: a, noise: {std: [2, 1]}}]}", "low must come before high"),
        ("segmentation: {cases: [{name: a, affine: {degrees: .inf}}]}", "must be finite"),
        ("segmentation: {cases: [{name: a, flip: {}}, {name: A, flip: {}}]}", "2 cases are named"),
    ],
)
def test_a_faulty_config_is_explained(text, words):
    assert words in refusal(text)


def test_json_may_have_tabs_but_no_repeated_key():
    assert load('{\n\t"seed": 1e1\n}', "c.json")["seed"] == 10
    assert "`seed` is set twice" in refusal('{"seed": 1, "seed": 2}', "c.json")


def test_every_source_that_cannot_be_read_is_listed():
    with pytest.raises(InputError, match=r"(?s)2 problems.*absent\.yaml.*must be KEY=VALUE"):
        settings.load(["absent.yaml"], ["maps"])


def test_faults_in_the_config_are_listed_with_those_of_both_halves_inputs():
    message = refusal("seed: -1\nsegmentation: {data: a, samples: 1}\nradiomics: {data: b.csv}")
    assert message.startswith("4 problems")


def test_inputs_are_not_judged_by_a_setting_that_was_misspelt():
    assert "problems" not in refusal("segmentation: {data: absent, modalitys: [ct]}")


def test_a_config_that_snakemake_has_read_equals_the_one_that_we_would_read(tmp_path):
    text = (
        "segmentation: {data: '2020', samples: 10.0, cases: [{name: a, dropout: 1e-2}],\n"
        "  labels: {core: [1, 4]}, training: {steps: 5}}\nreport: {images: false}"
    )
    (tmp_path / "study.yaml").write_text(text)
    ours = settings.load([tmp_path / "study.yaml"])
    for loader in (yaml.SafeLoader, yaml.BaseLoader):  # its ways with a file and with --config
        adopted = settings.adopt(yaml.load(text, loader))
        assert repr(adopted) == repr(ours)
    assert settings.faults(settings.adopt({"segmentation": {"samples": "many", "sample": 1}}))
