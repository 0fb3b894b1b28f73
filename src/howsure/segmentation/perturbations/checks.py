"""What the schema cannot see in a config's cases. Only a TorchIO case makes this import torch."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from howsure.errors import InputError


def case_problems(cases: Sequence[Mapping[str, Any]]) -> list[str]:
    counts = Counter(case["name"].lower() for case in cases)
    problems = [f"config: {n} cases are named `{name}`" for name, n in counts.items() if n > 1]
    if "plain" in counts:
        problems.append("config: no case can be named `plain`, which is the unperturbed network")
    for case in cases:
        problems += [f"config: case `{case['name']}`: {fault}" for fault in _faults(case)]
    return problems


def _faults(case: Mapping[str, Any]) -> Iterator[str]:
    if len(case) == 1:
        yield "has neither dropout nor a perturbation"
    if case.keys() == {"name", "dropout"} and not case["dropout"]:
        yield "dropout is 0, so all its samples would be the same"
    if case.get("affine") == {}:
        yield "affine needs scales, degrees or translation"
    for kind in ("affine", "ghosting", "bias_field", "gamma", "noise"):
        for key, value in case.get(kind, {}).items():
            low, high = value if isinstance(value, list) else (value, value)
            if low > high:
                yield f"{kind}.{key} is {value}, but low must come before high"
            if math.isinf(low) or math.isinf(high):
                yield f"{kind}.{key} must be finite"
    if "torchio" in case:
        from howsure.segmentation.perturbations.by_name import try_out

        try:
            try_out(case)
        except InputError as error:
            yield from error.problems
