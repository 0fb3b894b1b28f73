"""The text of single cells: comparing names, and keeping text from running as a formula."""

import re
import unicodedata

JOIN = "\0"
"""Stands between the cells of a column. No cell can hold it."""

PLAIN_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
"""What a `split` column may say, and the part that it means."""

_FORMULA = re.compile(r"'*\s*[=+\-@]")


def fold(name: str) -> str:
    """What is left of a name when letter case and spacing do not count."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not PLAIN_NUMBER.fullmatch(text) else text


def unguard(text: str) -> str:
    """Undo `guard`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
