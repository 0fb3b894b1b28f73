"""Keeping the layout of a user's disk out of pages that are passed on."""

import re
from collections.abc import Sequence

from markupsafe import Markup

# From a root to the last separator. A folder's name may hold spaces, but does not end with one.
_FOLDERS = re.compile(
    r"""(?<![^\s"'`(\[{=,;:])(?:file://)?(?:~?/|[A-Za-z]:[\\/]|\\\\)"""
    r"(?:(?:(?![:;] )[^/\\\n])*[^/\\\s][/\\]+)+(?=[^/\\\s])"
)


def without_folders(text: str) -> str:
    """`text` with each absolute path cut to its last part."""
    return _FOLDERS.sub("", text)


def short_names(ids: Sequence[str]) -> list[str]:
    """Ids, of which any that are absolute paths keep only as many parts as tell them apart."""
    paths = {name: re.split(r"[/\\]+", name.rstrip("/\\")) for name in ids if _FOLDERS.match(name)}
    short: dict[str, str] = {}
    for kept in range(1, max(map(len, paths.values()), default=0)):
        short = {name: "/".join(parts[1:][-kept:]) for name, parts in paths.items()}
        if len({short.get(name, name) for name in ids}) == len(set(ids)):
            break
    return [short.get(name, name) for name in ids]


def for_a_page(value: object) -> object:
    """Jinja's `finalize`, which sees every value that a template prints."""
    plain = isinstance(value, str) and not isinstance(value, Markup)
    return without_folders(str(value)) if plain else value
