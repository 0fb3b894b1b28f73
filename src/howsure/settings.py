"""The config: the user's keys over the defaults, checked against the schema."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

from jsonschema import Draft202012Validator, ValidationError
from referencing import Registry, Resource

from howsure.config_files import read_option, read_yaml
from howsure.errors import InputError, Problems
from howsure.files import StrPath

Config = dict[str, Any]

# The workflow lies inside an installed package, and two folders above a checkout's.
_PACKAGE = Path(__file__).resolve().parent  # a conda job reaches it through a link
ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent.parent
SNAKEFILE = ROOT / "Snakefile"
DEFAULTS = ROOT / "config" / "config.yaml"
SCHEMAS = ROOT / "workflow" / "schemas"


class Fault(NamedTuple):
    keys: tuple[Any, ...]
    """The way to the faulty value. For an unknown key, to the key that seems meant, if any."""
    message: str


def load(files: Iterable[StrPath] = (), options: Iterable[str] = ()) -> Config:
    """The config of a command line with these `--configfile` files and `--config` options."""
    problems, changes = Problems(), []
    for read, sources in ((read_yaml, files), (read_option, options)):
        for source in sources:
            with problems.collect():
                changes.append(read(str(source)))
    problems.raise_any()
    return complete(*changes)


def adopt(given: Mapping[str, Any]) -> Config:
    """The config that `load` would give for keys that another workflow has already read.

    Snakemake leaves 1e-2, and every number inside a `--config` mapping, as text. Such text is read
    again, but only where the schema refuses it: a folder may be called "2020".
    """
    config = complete(_plain(given))
    for *way, last in (fault.keys for fault in faults(config)):
        with suppress(LookupError, TypeError):  # the key that seems meant need not be there
            holder = reduce(getitem, way, config)
            holder[last] = _plain(holder[last], read_text=True)
    return config


def complete(*changes: Mapping[str, Any]) -> Config:
    """The defaults with each of `changes` applied in turn."""
    config = read_yaml(DEFAULTS)
    for change in changes:
        config = _merged(config, change)
    return config


def is_demo(config: Config) -> bool:
    return not (config["segmentation"]["data"] or config["radiomics"]["data"])


def validate(config: Config) -> None:
    """Raise an InputError that lists every way in which `config` breaks the schema."""
    if found := faults(config):
        raise InputError(*dict.fromkeys(fault.message for fault in found))


def faults(config: Config) -> list[Fault]:
    schemas = {path.name: read_yaml(path) for path in SCHEMAS.glob("*.yaml")}
    registry: Registry = Registry().with_resources(
        (name, Resource.from_contents(schema)) for name, schema in schemas.items()
    )
    validator = Draft202012Validator(schemas["config.schema.yaml"], registry=registry)
    found = (fault for error in validator.iter_errors(config) for fault in _explain(error))
    return list(dict.fromkeys(found))


def _plain(value: Any, read_text: bool = False) -> Any:
    """A copy in the types that a config file gives."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item, read_text) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, read_text) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, str) and read_text:
        with suppress(InputError):
            if isinstance(read := read_option(f"text={value}")["text"], int | float | None):
                return read
    return str(value) if isinstance(value, Path) else value


def _merged(base: Config, change: Mapping[str, Any]) -> Config:
    merged = dict(base)
    for key, value in change.items():
        # A later file's regions replace an earlier one's: a blend of the two is nobody's scheme.
        if isinstance(base.get(key), dict) and key != "labels" and isinstance(value, dict | None):
            value = _merged(base[key], value or {})
        merged[key] = value
    return merged


def _explain(error: ValidationError) -> Iterator[Fault]:
    where, keys = error.json_path[2:], tuple(error.absolute_path)
    schema = error.schema if isinstance(error.schema, dict) else {}
    if error.validator == "additionalProperties" and isinstance(error.instance, dict):
        known = list(schema["properties"])
        for key in (str(key) for key in error.instance if key not in known):
            meant = [(*keys, name) for name in get_close_matches(key.lower(), known, n=1)]
            if len(keys) < 2:  # or the indentation is wrong
                ways = [way for way in _ways(read_yaml(DEFAULTS)) if way[-1] == key]
                meant = [way for way in ways if way[: len(keys)] == keys] or meant or ways
            names = " or ".join(f"`{'.'.join(way) if len(keys) < 2 else way[-1]}`" for way in meant)
            hint = f"did you mean {names}?" if meant else f"the keys are {', '.join(known)}"
            message = f"config: `{f'{where}.{key}'.lstrip('.')}` is an unknown key; {hint}"
            yield from (Fault(way, message) for way in meant or [(*keys, key)])
    elif error.validator != "required" and ("title" in schema or schema.get("type") == "object"):
        wanted = schema.get("title", "keys and values")
        given = "empty" if error.instance is None else repr(error.instance)[:200]
        yield Fault(keys, f"config: `{where}` must be {wanted}, not {given}")
    else:
        yield Fault(keys, f"config: `{where}`: {error.message}")


def _ways(config: Config) -> Iterator[tuple[str, ...]]:
    for key, value in config.items():
        yield (key,)
        yield from ((key, *way) for way in (_ways(value) if isinstance(value, dict) else ()))
