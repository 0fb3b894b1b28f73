"""Keyword arguments, checked as the config's keys are."""

import json
import os
from typing import Any

from howsure import settings
from howsure.errors import InputError


def checked(**changes: Any) -> settings.Config:
    """The default config with these changes, which may hold tuples, paths and NumPy's numbers."""
    config = settings.complete(json.loads(json.dumps(changes, default=_plain)))
    settings.validate(config)
    return config


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise InputError(
        f"an option has type {type(value).__name__}; expected text, a number, a path or a list"
    )
