import hashlib
import os
from unittest import mock

import pytest

from howsure import fingerprints
from howsure.files import atomic
from howsure.fingerprints import code_digest, file_digests

MAIN = '''"""About."""
from pack import helper
def f(x):
    """Doc."""
    if x < 0:
        raise ValueError("negative")
    return helper.g(x)  # comment
'''


@pytest.fixture
def source(tmp_path):
    (tmp_path / "pack").mkdir()
    files = {"main": MAIN, "helper": "from . import deep", "deep": "A = 1", "apart": "B = 1"}
    for name, text in files.items():
        (tmp_path / "pack" / f"{name}.py").write_text(text)
    return tmp_path


@pytest.mark.parametrize(
    ("module", "old", "new", "changes"),
    [
        ("main", "x < 0", "x <= 0", True),
        ("deep", "1", "2", True),
        ("apart", "1", "2", False),
        ("main", "Doc.", "Better.", False),
        ("main", "# comment", "", False),
        ("main", "negative", "below zero", False),
    ],
)
def test_a_digest_follows_imports_and_ignores_wording(source, module, old, new, changes):
    before = code_digest("pack.main", root=source)
    path = source / "pack" / f"{module}.py"
    path.write_text(path.read_text().replace(old, new))
    assert (code_digest("pack.main", root=source) != before) == changes


def test_a_file_replaced_under_its_old_size_and_date_is_read_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path, other = tmp_path / "scan", tmp_path / "other"
    path.write_bytes(b"one")
    file_digests([path])
    other.write_bytes(b"two")
    os.utime(other, ns=(0, path.stat().st_mtime_ns))
    other.replace(path)
    assert file_digests([path]) == {path: hashlib.sha256(b"two").hexdigest()}


def test_a_write_that_fails_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "table"
    path.write_text("old")

    def write():
        with atomic(path) as partial:
            partial.write_text("half")
            raise OSError

    with pytest.raises(OSError):  # noqa: PT011
        write()
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("table", "old")]


def test_a_later_run_parses_only_the_modules_that_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fingerprints.STATE.mkdir(parents=True)
    (tmp_path / "one.py").write_text("import two")
    (tmp_path / "two.py").write_text("x = 1")
    first = code_digest("one", root=tmp_path)

    fingerprints._parsed.cache_clear()
    with mock.patch.object(fingerprints, "_parse", wraps=fingerprints._parse) as parse:
        assert code_digest("one", root=tmp_path) == first
        (tmp_path / "two.py").write_text("x = 2")
        assert code_digest("one", root=tmp_path) != first
    assert parse.call_count == 1


def test_a_job_does_not_depend_on_all_that_the_public_api_imports(tmp_path):
    (package := tmp_path / "howsure").mkdir()
    files = {"__init__": "from howsure import api", "job": "from howsure import part"}
    for name, text in (files | {"api": "A = 1", "part": "B = 1"}).items():
        (package / f"{name}.py").write_text(text)
    before = code_digest("howsure.job", root=tmp_path)
    (package / "api.py").write_text("A = 2")
    assert code_digest("howsure.job", root=tmp_path) == before
    (package / "part.py").write_text("B = 2")
    assert code_digest("howsure.job", root=tmp_path) != before
