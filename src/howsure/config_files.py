"""Reading a config's text, more strictly than Snakemake does.

PyYAML keeps the last of two equal keys, and reads 1e-2 as text, 010 as 8 and 1:30 as 90. Here a
repeated key is an error, and a number is what it looks like in decimal.
"""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from howsure.errors import InputError
from howsure.files import StrPath

MAX_BYTES = 2**20
_TAG = "tag:yaml.org,2002:"
_NUMBER = re.compile(r"[-+]?(((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|\.inf)$")


def read_yaml(path: StrPath) -> dict[str, Any]:
    """The keys and values of a YAML or JSON file."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: is above the limit of 1 MiB for a config")
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: the config cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text. Save it as UTF-8") from None
    content = _parse(text, str(path), as_json=path.suffix.lower() == ".json")
    if not isinstance(content, dict):
        raise InputError(f"{path}: must hold keys and values, such as `seed: 0`")
    return content


def read_option(option: str) -> dict[str, Any]:
    """One KEY=VALUE of `--config`. Snakemake itself leaves the numbers in a mapping as text."""
    key, equals, value = option.partition("=")
    if not equals:
        raise InputError(f"--config {option}: must be KEY=VALUE. Targets go before --config")
    return {key: _parse(value, f"--config {key}")}


def _parse(text: str, source: str, as_json: bool = False) -> Any:
    try:
        if as_json:
            return json.loads(text, object_pairs_hook=_once, parse_float=_value, parse_constant=str)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(filter(None, (error.context, error.problem)))
        cause += ". Indent with spaces" * ("'\\t'" in cause)
        raise InputError(f"{source}{line}: is not valid YAML: {cause}") from None
    except (yaml.YAMLError, ValueError) as error:
        kind = "JSON" if as_json else "YAML"
        raise InputError(f"{source}: is not valid {kind}: {' '.join(str(error).split())}") from None


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"`{key}` is set twice")
    return dict(pairs)


def _value(text: str) -> float:
    """Whole numbers become ints, as the schema takes 50.0 for 50 and `range` does not."""
    if text.lstrip("+-").isdigit():
        return int(text)
    number = float(text.replace(".inf", "inf"))
    return int(number) if number.is_integer() else number


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        lines: dict[str, int] = {}
        for key, _ in node.value:
            if (name := str(key.value)) in lines:
                problem = f"`{name}` is set again, after line {lines[name]}. Keep one"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            lines[name] = key.start_mark.line + 1
            if key.tag != f"{_TAG}merge":
                key.tag = f"{_TAG}str"  # a key such as 1 or `on` is a name
        return node


_Loader.yaml_implicit_resolvers = {
    first: [rule for rule in rules if rule[0].removeprefix(_TAG) in ("bool", "null", "merge")]
    for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_implicit_resolver(f"{_TAG}float", _NUMBER, list("+-.0123456789"))
_Loader.add_constructor(f"{_TAG}float", lambda _, node: _value(node.value))
