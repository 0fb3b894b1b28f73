"""The manual's links lead somewhere, its configs are valid, and its commands are accepted."""

import re
import runpy
import shlex
import sys
from argparse import ArgumentParser

import pytest
from manual import FENCE, PAGES, ROOT, examples
from snakemake.cli import get_argument_parser

from howsure import cli, settings
from howsure.config_files import read_option, read_yaml

NAMES = [str(page.relative_to(ROOT)) for page in PAGES]
TARGETS = re.findall(
    r"^ *rule (\w+):", "".join(path.read_text() for path in ROOT.glob("workflow/rules/*.smk")), re.M
)
SCRIPTS = {name for page in PAGES for name in re.findall(r"benchmarks/\w+\.py", page.read_text())}
SCRIPTS -= {"benchmarks/baseline.py", "benchmarks/browser.py"}  # which the others import


def prose(page):
    return FENCE.sub("", (ROOT / page).read_text())


def commands(*programs):
    """Each command of these programs, in a block or in a line of text, with its page."""
    for page in NAMES:
        blocks = "".join(examples(page, "sh")).replace("\\\n", "").splitlines()
        spans = [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]
        for line in (line.removeprefix(".venv/bin/") for line in blocks + spans):
            if line.startswith(programs):
                words = shlex.split(re.sub(r"\[(--[\w -]+)\]", r"\1", line), comments=True)
                yield pytest.param(words, id=f"{page}: {' '.join(words)[:60]}")


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", NAMES)
def test_links_and_the_files_that_a_page_names_exist(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
    ours = r"(?<![\w/])(?:benchmarks|docs|envs|src|tests|workflow)/[\w/.-]+\.(?:py|md|yaml|smk|png)"
    assert not [n for n in re.findall(ours, (ROOT / page).read_text()) if not (ROOT / n).exists()]


def test_every_page_is_linked_and_the_readme_has_the_words_that_the_catalog_searches_for():
    readme = (ROOT / "README.md").read_text()
    assert {"snakemake", "workflow"} <= set(re.findall(r"\w+", readme.lower()))
    linked = {
        (page.parent / name).resolve()
        for page in PAGES
        for name in re.findall(r"\]\(([^)#]+\.md)", page.read_text())
    }
    assert not [page.name for page in ROOT.glob("docs/*.md") if page not in linked]


@pytest.mark.parametrize(
    "text",
    [pytest.param(text, id=page) for page in NAMES for text in examples(page, "yaml")],
)
def test_a_yaml_example_is_a_valid_config_or_profile(text, tmp_path):
    (tmp_path / "config.yaml").write_text(text)
    keys = read_yaml(tmp_path / "config.yaml")
    if "set-resources" in keys:
        options = get_argument_parser(profiles=[str(tmp_path)]).parse_args([])
        assert options.set_resources
        assert set(keys["set-resources"]) <= set(TARGETS)
    else:
        keys = {"segmentation": keys} if "model" in keys else keys.get("howsure", keys)
        settings.validate(settings.complete(keys))


@pytest.fixture(scope="module")
def snakemakes_parser():
    return get_argument_parser()


@pytest.mark.parametrize("words", list(commands("howsure ", "snakemake ")))
def test_a_command_is_accepted(words, snakemakes_parser):
    if words == ["howsure", "assess"]:  # its name alone, without what it requires
        return
    parser = cli._parser() if words[0] == "howsure" else snakemakes_parser
    options, rest = parser.parse_known_args(words[1:])
    settings.validate(settings.complete(*map(read_option, getattr(options, "config", None) or [])))
    if "cluster-generic" in rest:  # a plugin that we do not install
        rest = rest[: rest.index("--executor")]
    if words[1] == "run":
        options, rest = snakemakes_parser.parse_known_args(rest)
        assert all(name in TARGETS or name.startswith("results/") for name in options.targets)
    assert not rest


@pytest.mark.parametrize("words", list(commands("make ")))
def test_a_make_target_exists(words):
    assert re.search(rf"^{words[1]}:", (ROOT / "Makefile").read_text(), re.M)


def run_script(path, *arguments):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:  # noqa: PT012
        patch.setattr(sys, "argv", [path, *arguments])
        runpy.run_path(str(ROOT / path), run_name="__main__")
    return stop.value.code


@pytest.mark.parametrize("path", sorted(SCRIPTS))
def test_a_benchmark_answers_help(path, capsys):
    assert run_script(path, "--help") == 0
    assert capsys.readouterr().out.startswith("usage:")


@pytest.mark.parametrize("words", list(commands("python benchmarks/", "benchmarks/")))
def test_a_benchmark_accepts_its_command(words, monkeypatch):
    def parse_and_stop(parser, real=ArgumentParser.parse_args):
        real(parser)
        sys.exit("accepted")

    path, *arguments = words[words[0] == "python" :]
    monkeypatch.setattr(ArgumentParser, "parse_args", parse_and_stop)
    assert not arguments or run_script(path, *arguments) == "accepted"
