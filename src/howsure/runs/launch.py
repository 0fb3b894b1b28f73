"""Starting from the Snakefile, as a workflow of its own or as another's `module`."""

from pathlib import Path
from typing import Any, NamedTuple

from howsure import settings
from howsure.errors import InputError, exit_on_input_error
from howsure.planning import Plans
from howsure.runs.executors import adapt, is_module
from howsure.runs.oversight import oversee


class _Launched(NamedTuple):
    config: settings.Config
    plans: Plans


def launch(workflow: Any) -> tuple[settings.Config, Plans]:
    """The complete config, and its plans. Each `use rule` statement reads the Snakefile again."""
    with exit_on_input_error():
        config = _modules_config(workflow) if is_module(workflow) else _own_config(workflow)
        if not hasattr(workflow, "howsure"):
            workflow.howsure = _Launched(config, oversee(workflow, config))
            adapt(workflow, workflow.howsure.plans)
        if workflow.howsure.config != config:
            raise InputError(
                "two modules with different configs would write the same files. Run each study "
                "in a folder of its own, with --directory"
            )
    return workflow.howsure


def _own_config(workflow: Any) -> settings.Config:
    outer, ours = (Path(str(workflow.included_stack[n])).resolve() for n in (0, -1))
    if outer not in (ours, ours.parent.parent / "Snakefile"):
        raise InputError("`include:` would lose your config. Import this Snakefile as a `module`")
    return settings.load(workflow.overwrite_configfiles, workflow.config_settings.config_args)


def _modules_config(workflow: Any) -> settings.Config:
    paths = [modifier.path_modifier for modifier in workflow.modifier_stack]
    if any(path.prefix or path._prefix_replacements for path in paths):
        raise InputError(
            "the module cannot take `prefix:` or `replace_prefix:`, as it writes to results/ in "
            "the working folder. Choose that folder with --directory"
        )
    if not workflow.modifier.skip_configfile:
        raise InputError(
            'the module has no config. Give it one, such as `config: config["howsure"]`, or '
            "`config: {}` for the demo"
        )
    config = settings.adopt(workflow.config)
    if config.keys() - settings.complete().keys():
        raise InputError(
            *(fault.message for fault in settings.faults(config)),
            'to keep keys of your own, give the module a part: `config: config["howsure"]`',
        )
    return config
