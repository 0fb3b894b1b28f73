"""What every workflow script does around its one call to the library."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from howsure.errors import PREFIX, InputError, exit_on_input_error
from howsure.files import StrPath
from howsure.runs.claims import end_with_run


@contextmanager
def logged(log: StrPath) -> Iterator[None]:
    """Send a job's chatter to its log, and what stops the job to standard error too."""
    end_with_run()
    with (
        exit_on_input_error(),
        Path(log).open("w", buffering=1, encoding="utf-8") as file,
        redirect_stdout(file),
        redirect_stderr(file),
    ):
        try:
            yield
        except InputError as error:
            print(f"{PREFIX}{error}")
            raise
        except Exception:
            traceback.print_exc()
            raise
