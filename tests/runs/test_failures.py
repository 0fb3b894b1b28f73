import pytest

from howsure.errors import InputError, printable
from howsure.runs.failures import Failure, explain
from howsure.runs.jobs import logged


def failure(log, error):
    with pytest.raises((SystemExit, type(error))), logged(log):
        raise error
    return Failure("job sample", [str(log)])


def test_one_cause_is_told_once_and_a_bug_without_its_traceback(tmp_path):
    bad = [failure(tmp_path / f"{n}.log", InputError("the network returned NaN")) for n in range(9)]
    bug = failure(tmp_path / "bug.log", KeyError("x"))
    assert explain([*bad, bug], "", ["RuleException"]) == [
        "howsure: the network returned NaN",
        f"  Its log: {tmp_path}/0.log",
        "howsure: job sample met an unexpected error: KeyError: 'x'",
        f"  Its log: {tmp_path}/bug.log",
    ]
    assert "Traceback" in (tmp_path / "bug.log").read_text()


@pytest.mark.parametrize(
    ("said", "stray", "told"),
    [
        ("SLURM status is: 'TIMEOUT'", "", "TIMEOUT"),
        ("", "howsure: the worker process died\n", "failed: the worker process died"),
        ("", "OSError: [Errno 122] Disk quota exceeded\n", "the disk is full"),
        ("", "", "it was killed"),
    ],
)
def test_a_job_that_left_no_log_is_explained_by_what_else_is_known(said, stray, told):
    [line] = explain([Failure("job train", ["missing.log"], said)], stray, [])
    assert told in line


def test_a_name_cannot_steer_the_terminal():
    assert printable("é\x1b[2J\r\x9b\u202eb") == "é[2Jb"
