"""Installing as docs/install.md says. The new environment borrows this one's other packages."""

import ast
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import nibabel
import pytest
import small_study
import yaml
from manual import ROOT, example

PAGE = "docs/install.md"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
BUNDLED = ["Snakefile", "config", "envs", "profiles", "workflow"]
OFFLINE = {"NO_INDEX": "1", "NO_DEPS": "1", "IGNORE_INSTALLED": "1", "NO_BUILD_ISOLATION": "0"}


def names(requirements):
    return {re.match(r"[\w.-]+", text)[0].lower().replace("_", "-") for text in requirements}


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


class Site:
    """A copy of the checkout, and an environment in which it is not installed."""

    def __init__(self, folder):
        self.checkout, self.home = folder / "checkout", folder / "venv"
        self.checkout.mkdir()
        parts = [*BUNDLED, "src", "pyproject.toml", "README.md", "LICENSE", ".gitignore"]
        subprocess.run(["cp", "-R", *parts, self.checkout], cwd=ROOT, check=True)
        venv.create(self.home, symlinks=True)
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": self.home}))
        borrowed = [path for path in sys.path if path.endswith("site-packages")]
        (self.packages / "borrowed.pth").write_text("\n".join(borrowed))
        # A library right beside the package, as in a real installation.
        (self.packages / "nibabel").symlink_to(Path(nibabel.__file__).parent)

    def shell(self, folder, commands, **more):
        environment = os.environ | {f"PIP_{key}": value for key, value in OFFLINE.items()} | more
        environment |= {"PATH": f"{self.home}/bin:{os.environ['PATH']}", "PYTHONPATH": ""}
        script = f'set -e; pip() {{ python -m pip "$@"; }}\n{commands}'
        done = subprocess.run(
            ["bash", "-c", script], cwd=folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
        return done.stdout + done.stderr


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    for folder in ("workflow/scripts", "src/howsure"):
        (site.checkout / folder / "__pycache__").mkdir(exist_ok=True)
        (site.checkout / folder / "__pycache__/left.pyc").touch()
    site.shell(site.checkout, example(PAGE, "sh", "pip wheel"))
    return site


def test_the_wheel_holds_every_file_of_the_package_and_the_workflow_and_no_cache(site):
    (wheel,) = site.checkout.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    wanted = {str(path.relative_to(ROOT / "src")) for path in files(ROOT / "src/howsure")}
    for path in (path for name in BUNDLED for path in files(ROOT / name) or [ROOT / name]):
        wanted.add(f"howsure/bundled/{path.relative_to(ROOT)}")
    assert held == {name for name in wanted if "__pycache__" not in name}


def test_an_installation_runs_a_study_and_a_second_one_from_git_keeps_its_maps(site, tmp_path):
    def stamps(folder):
        return {path: path.stat().st_mtime_ns for path in files(folder)}

    site.shell(
        site.checkout,
        "git init -q; git add .; git -c user.name=t -c user.email=t@t.test commit -qm t",
    )
    moved = site.checkout.with_name("moved")
    subprocess.run(["git", "clone", "-q", "--bare", site.checkout, moved], check=True)
    for name in [*BUNDLED[1:], "src"]:
        shutil.rmtree(site.checkout / name)
    small_study.lay_out(tmp_path, 1)
    small_study.configure(tmp_path, cases=small_study.CASES[:2], samples=2, measures=["entropy"])

    installed = stamps(site.packages)
    assert "The report: " in site.shell(tmp_path, "howsure run report --configfile study.yaml")
    assert small_study.SUBJECT in (tmp_path / "results/report.html").read_text()
    assert stamps(site.packages) == installed
    assert "sample" not in small_study.waiting(tmp_path, "maps")  # the checkout has the same keys

    site.shell(tmp_path, example(PAGE, "sh", "git+"), URL=moved.as_uri())
    assert stamps(site.packages) != installed
    said = site.shell(tmp_path, "howsure run maps -n --configfile study.yaml --profile slurm")
    assert str(site.packages / "howsure/bundled/profiles/slurm") in said
    assert not re.search(r"^(sample|predict|check_model) +\d", said, re.M)


def test_the_check_of_torch_runs(site):
    assert re.search(
        r"^\S+ (True|False)$", site.shell(site.home, example(PAGE, "sh", "cuda")), re.M
    )


def test_only_declared_dependencies_are_imported():
    imported = set()
    for path in [*ROOT.glob("src/**/*.py"), *ROOT.glob("workflow/scripts/*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    declared = names(PROJECT["dependencies"] + PROJECT["optional-dependencies"]["nnunet"])
    owners = packages_distributions()
    others = imported - sys.stdlib_module_names - {"howsure"}
    assert len(others) > 15
    assert not {name for name in others if not names(owners.get(name, [name])) & declared}


def test_the_conda_environment_has_every_dependency_that_jobs_need():
    *conda, pip = yaml.safe_load((ROOT / "envs/howsure.yaml").read_text())["dependencies"]
    assert [text for text in PROJECT["dependencies"] if "snakemake" not in text] == pip["pip"]
    assert f"python={PYTHON_VERSION}" in conda


def test_each_lower_bound_is_the_pinned_version_and_each_upper_bound_has_a_reason():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(re.fullmatch(r"([a-z0-9-]+)==([\w.]+)", line).groups() for line in lines)
    extras = PROJECT["optional-dependencies"]
    for requirement in [*PROJECT["dependencies"], *extras["dev"], *extras["nnunet"]]:
        name, lower, upper = re.fullmatch(r"([\w-]+)>=([\w.]+)(,<[\d.]+)?", requirement).groups()
        assert lower == pins[name]
        assert not upper or f'"{requirement}", # ' in (ROOT / "pyproject.toml").read_text()
    assert PROJECT["requires-python"] == f">={PYTHON_VERSION}"


@pytest.mark.parametrize(
    ("interpreter", "expected"),
    [("python3", "./python3 is 3.12"), (".venv/bin/python", "Remove .venv")],
)
def test_make_refuses_another_python_in_one_line(tmp_path, interpreter, expected):
    for name in ("Makefile", ".python-version", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    mock = tmp_path / interpreter
    mock.parent.mkdir(parents=True, exist_ok=True)
    mock.write_text("#!/bin/sh\necho 3.12\n")
    mock.chmod(0o755)
    (mock.parents[1] / "pyvenv.cfg" if ".venv" in interpreter else mock).touch()
    files_before = files(tmp_path)
    process = subprocess.run(
        ["make", "--no-print-directory", "test", "PYTHON=./python3"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    [message] = (process.stdout + process.stderr).splitlines()
    assert f"needs Python {PYTHON_VERSION}" in message
    assert expected in message
    assert process.returncode
    assert files(tmp_path) == files_before


def test_the_citation_is_of_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == PROJECT["version"]
