"""Times, sizes, counts and long lists, in words."""

from collections.abc import Iterable


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{_rounded(seconds / length)} {unit}"
    return f"{_rounded(max(round(seconds), 2))} seconds"


def size(count: float) -> str:
    return f"{_rounded(count / 1e9)} GB" if count >= 1e9 else f"{_rounded(count / 1e6)} MB"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}" + "s" * (round(count) != 1)


def some(items: Iterable[object], shown: int = 5) -> str:
    """The first few items, and how many more there are."""
    names = list(map(str, items))
    return ", ".join(names[:shown]) + f" and {len(names) - shown:,} more" * (len(names) > shown)


def _rounded(number: float) -> str:
    """Two significant digits, as these are estimates."""
    return f"{float(f'{number:.2g}'):,g}"
