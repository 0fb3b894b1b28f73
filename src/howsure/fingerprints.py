"""Short digests of settings, code and data. A rule reruns when one in its `params` changes.

Snakemake notices neither a changed module nor a file replaced by an older one, and it takes a
touched file for a changed one. Digests of the content get all three right.
"""

import ast
import hashlib
import json
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from howsure.errors import InputError
from howsure.files import StrPath, read_json
from howsure.state import STATE, recall, remember

_SOURCE_ROOT = Path(__file__).parent.parent
_OWN_SOURCE = hashlib.sha256(Path(__file__).read_bytes()).digest()
# Not followed: `from howsure import evidence` must not bring in all that the public API imports.
_FRONT_DOOR = "howsure"
_PARSED = STATE / "code.json"


def digest(*values: Any) -> str:
    """Digest values that JSON can hold. The order of a mapping's keys does not count."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def code_digest(*modules: str, root: Path | None = None, within: str = "") -> str:
    """Digest modules, and all that they import from under `root`, without running them.

    Only imports whose names start with `within` are followed.
    Comments, docstrings, formatting and the wording of errors do not count.
    """
    if root is None:  # our own code, which once installed lies beside torch and all the rest
        root, within = _SOURCE_ROOT, "howsure"
    found: dict[str, str] = {}
    waiting, parsed = list(modules), _parsed()
    before = len(parsed)
    while waiting:
        name = waiting.pop()
        base = root.joinpath(*name.split("."))
        for path in (base.with_name(f"{base.name}.py"), base / "__init__.py"):
            if name not in found and path.is_file():
                source, package = path.read_bytes(), path.parent.relative_to(root)
                key = hashlib.sha256(_OWN_SOURCE + bytes(package) + b"\0" + source).hexdigest()
                if key not in parsed:
                    parsed[key] = _parse(source, package)
                found[name], imports = parsed[key]
                waiting += [n for n in imports if n.startswith(within) and n != _FRONT_DOOR]
    if missing := set(modules) - set(found):
        raise ModuleNotFoundError(f"no source under {root} for {sorted(missing)}")
    if len(parsed) > before and STATE.is_dir():
        remember(_PARSED, parsed)
    return digest(found)


@cache
def _parsed() -> dict[str, Any]:
    """What `_parse` gave before, in this process or in earlier runs in this folder."""
    return recall(_PARSED)


def _parse(source: bytes, package: Path) -> tuple[str, list[str]]:
    """A digest of a module's code, and the names that it may import."""
    tree = ast.parse(source)
    imports: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
        elif isinstance(node, ast.Raise):
            node.exc = node.cause = None
        elif isinstance(node, ast.Import | ast.ImportFrom):
            imports += _imported(node, package.parts)
    return digest(ast.dump(tree)), imports


def _imported(node: ast.Import | ast.ImportFrom, package: tuple[str, ...]) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
        return
    parts = list(package[: len(package) + 1 - node.level]) if node.level else []
    parts += [node.module] if node.module else []
    if parts:
        yield ".".join(parts)
    yield from (".".join([*parts, alias.name]) for alias in node.names if alias.name != "*")


def file_digests(paths: Iterable[StrPath]) -> dict[Path, str]:
    """SHA-256 of each file. A file is read again only if its size or times have changed."""
    store = STATE / "digests.json"
    known: dict[str, list[str]] = recall(store)
    stamps = {Path(path): stamp(Path(path)) for path in paths}
    new = [path for path, now in stamps.items() if known.get(str(path), [""])[0] != now]
    if new:
        distinct = {stamps[path]: path for path in new}  # links to one file share a stamp
        with ThreadPoolExecutor() as pool:
            checksums = dict(zip(distinct, pool.map(_checksum, distinct.values()), strict=True))
        known |= {str(path): [stamps[path], checksums[stamps[path]]] for path in new}
        remember(store, known)
    return {path: known[str(path)][1] for path in stamps}


def stamp(path: Path) -> str:
    """What changes when a file does, and costs no reading."""
    try:
        stat = path.stat()
    except OSError:
        return "missing"
    return f"{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"


def _checksum(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def has_key(path: StrPath, key: str) -> bool:
    """Whether a result's JSON file says that it was made with this key."""
    try:
        return bool(read_json(path)["key"] == key)
    except (OSError, ValueError, KeyError):
        return False
