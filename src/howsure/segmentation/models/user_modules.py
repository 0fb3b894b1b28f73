"""Importing users' files, of which several may have one name, such as model.py or utils.py."""

import importlib
import sys
from collections import defaultdict
from pathlib import Path
from types import ModuleType

# For each directory that code was imported from, its modules that another's have displaced.
_displaced: dict[Path, dict[str, ModuleType]] = defaultdict(dict)


def import_from_directory(directory: Path, module_name: str) -> ModuleType:
    """Import as when a script in `directory` is run, so that it may import its siblings."""
    activate_directory(directory)
    return importlib.import_module(module_name)


def activate_directory(directory: Path) -> None:
    """Make imports find the modules of `directory`, in place of another user directory's."""
    directory = directory.resolve()
    if directory in _displaced and sys.path[:1] == [str(directory)]:
        return
    sys.path[:] = [str(directory), *(entry for entry in sys.path if entry != str(directory))]
    own_names = {path.stem for path in directory.glob("*")}
    for name, module in list(sys.modules.items()):
        top_level = name.partition(".")[0]
        if top_level not in own_names:
            continue
        location = getattr(module, "__file__", None) or next(
            iter(getattr(module, "__path__", [])), ""
        )
        for other in _displaced.keys() - {directory}:
            path = Path(location)
            if path == other / f"{top_level}.py" or path.is_relative_to(other / top_level):
                _displaced[other][name] = sys.modules.pop(name)
    sys.modules.update(_displaced[directory])
    _displaced[directory].clear()
