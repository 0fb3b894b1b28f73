"""Problems that the user can fix, and how they are shown."""

import errno
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

PREFIX = "howsure: "
DAMAGED = "is unreadable, perhaps cut short or damaged"


class InputError(Exception):
    """One or more problems with the user's input. Each names its file or key, and the cause."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n  - ".join([f"{len(self.problems)} problems:", *self.problems])


class DamagedFileError(InputError):
    """A file whose bytes are at fault, as after a broken copy. It stops only its own subject."""


class Problems(list[str]):
    """Gathers problems, so that the user sees them all at once."""

    @contextmanager
    def collect(self, kind: type[InputError] = InputError) -> Iterator[None]:
        """Keep the problems of an InputError raised in the block, and carry on after it."""
        try:
            yield
        except kind as error:
            self.extend(error.problems)

    def raise_any(self) -> None:
        if self:
            raise InputError(*dict.fromkeys(self))


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    """End the process with a message in place of a traceback, on bad input or a full disk."""
    try:
        yield
    except InputError as error:
        sys.exit(PREFIX + "\n".join(map(printable, str(error).split("\n"))))
    except OSError as error:
        if full := no_room(str(error)):
            sys.exit(PREFIX + full)
        raise


def no_room(evidence: str) -> str:
    """What to tell the user if this output speaks of a full disk, or else nothing."""
    for cause in map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
        if cause in evidence:
            return (
                f"the disk is full ({cause}). Make room, here and in the temporary folder, and "
                "run the same command again: finished work is kept"
            )
    return ""


def printable(text: str) -> str:
    """Without the characters by which a user's name could steer a terminal."""
    return re.sub("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", "", text)
