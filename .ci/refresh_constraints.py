"""Pin the latest versions that pyproject.toml allows, and raise each lower bound to its pin."""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FILES_WITH_BOUNDS = ("pyproject.toml", "envs/howsure.yaml")


def resolve_versions() -> dict[str, str]:
    """The version of each package that a fresh installation with every extra would get."""
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--dry-run", "--ignore-installed"]
    report = subprocess.check_output([*command, "--report", "-", ".[dev,nnunet]"], cwd=ROOT)
    packages = (item["metadata"] for item in json.loads(report)["install"])
    # A local suffix, such as +cpu, names a build that only one package index has.
    return {
        re.sub(r"[-_.]+", "-", package["name"]).lower(): package["version"].partition("+")[0]
        for package in packages
        if package["name"] != "howsure"
    }


def main() -> None:
    versions = resolve_versions()
    pins = "".join(f"{name}=={version}\n" for name, version in sorted(versions.items()))
    (ROOT / "constraints.txt").write_text(pins)
    for path in (ROOT / name for name in FILES_WITH_BOUNDS):
        lower_bound = r"([a-z][\w-]*)>=[\w.]+"
        path.write_text(
            re.sub(lower_bound, lambda m: f"{m[1]}>={versions[m[1]]}", path.read_text())
        )


if __name__ == "__main__":
    main()
