"""What kind of variation a case has, from its settings alone."""

from collections.abc import Mapping
from typing import Any


def family(case: Mapping[str, Any]) -> str:
    """How figures group it."""
    kinds = set(case) - {"name"}
    if kinds == {"dropout"}:
        return "dropout"
    return "other" if kinds & {"dropout", "ensemble"} else "augmentation"


def is_ensemble_alone(case: Mapping[str, Any]) -> bool:
    """Then nothing is random: each member gives one sample, the same under every seed."""
    return set(case) == {"name", "ensemble"}
