"""Small pieces of English."""

from collections.abc import Iterable, Mapping
from typing import Any

from howsure.amounts import some


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def joined(items: Iterable[str], most: int | None = None) -> str:
    """Such as "a, b and c", or "a, b and 3 more"."""
    names = list(items)
    if most and len(names) > most:
        return some(names, most)
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def spelled(value: Any) -> str:
    """A setting, such as "affine (scales [0.8, 1.2], degrees 45)"."""
    if isinstance(value, Mapping):
        return ", ".join(
            f"{key} ({spelled(item)})" if isinstance(item, Mapping) else f"{key} {spelled(item)}"
            for key, item in value.items()
        )
    if isinstance(value, list):
        return f"[{', '.join(map(spelled, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def case_settings(case: Mapping[str, Any]) -> str:
    return spelled({key: value for key, value in case.items() if key != "name"})
