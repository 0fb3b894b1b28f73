"""Fitting Snakemake to the way in which jobs will run: locally, in conda, or on a cluster."""

import asyncio
import atexit
import gc
import os
import sys
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

from snakemake import common, rules
from snakemake.logging import logger
from snakemake.scheduling.job_scheduler import JobScheduler
from snakemake.settings.types import DeploymentMethod

from howsure.runs import submissions
from howsure.runs.environments import package_alone
from howsure.runs.worker import open_pool

WHOLE = 100
"""Of the resource `share`. A job takes a percentage of the local GPUs, or of its submission."""
_MOST_LISTED = 5000  # jobs in a dry run. That many already take 10 MB to describe.


def adapt(workflow: Any, plans: object) -> None:
    """Call this from the Snakefile, before the rules."""
    # The graph of a large study is millions of objects, none of them garbage.
    gc.set_threshold(200_000, 20, 100)
    atexit.register(gc.freeze)  # or Python walks them several times as it ends

    # Not in a profile: --resources would replace it, and no limit reaches a cluster's jobs.
    workflow.register_resource("share", WHOLE)
    workflow.resource_scopes.update({"share": "local"})

    # Shell jobs run this Python, so the virtual environment need not be activated.
    in_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
    os.environ.update(HOWSURE_PYTHON="python" if in_conda else sys.executable)
    if in_conda:
        os.environ.update(PYTHONPATH=package_alone())
        workflow.deployment_settings.conda_not_block_search_path_envvars = True

    def execute(original: Any = workflow.execute, **arguments: Any) -> None:
        """Only now are the executor and its settings known."""
        if arguments["executor_plugin"].common_settings.local_exec:
            # Each round of the rate limiter sets a timer for one more, so each finished job adds
            # a round a second for good, until Snakemake has time for nothing else.
            workflow.scheduling_settings.max_jobs_per_timespan = None
        elif workflow.is_main_process:
            submissions.leave_plans(plans)
        else:
            # SLURM's executor does not pass the groups on, so each job of a submission would get
            # a step, a Snakemake and a worker of its own.
            groups = workflow.group_settings
            ours = {rule.name: "submission" for rule in workflow.rules if is_ours(rule)}
            groups.overwrite_groups = {**groups.overwrite_groups, **ours}
            groups.group_components = {**groups.group_components, "submission": 10**6}
        original(**arguments)
        if workflow.is_main_process and not workflow.dryrun:
            submissions.drop_kept()

    workflow.execute = execute
    if not is_module(workflow):  # or else there are rules that we do not know
        workflow._build_dag = partial(_build_quickly, workflow, workflow._build_dag)


def _build_quickly(workflow: Any, build: Callable[[], None]) -> None:
    """Leave out work that changes nothing here, and is most of a large study's dry run."""
    # It looks for one rule's output in another's folder, which no config can bring about.
    workflow.dag.check_directory_outputs = lambda: None
    # It asks for each file of each job whether it exists. Times are still read where needed.
    workflow.iocache.mtime_inventory = lambda jobs: asyncio.sleep(0)
    # It works out a function's signature twice for each call.
    rules.get_function_params = common.get_function_params = lru_cache(common.get_function_params)
    gc.disable()
    try:
        build()
    finally:
        gc.freeze()  # so that later collections pass over the graph
        gc.enable()
    asked = workflow.output_settings.printshellcmds or workflow.output_settings.verbose
    if workflow.dryrun and len(workflow.dag) > _MOST_LISTED and not asked:
        logger.info("There are too many jobs to describe each one. Add -p if you want that.")
        JobScheduler.schedule = lambda self: True  # in a dry run it only describes them
        workflow.dag.dag_processors = []  # they look for each job's script


def is_module(workflow: Any) -> bool:
    """Whether another workflow imports this one. Ask while the Snakefile is being read."""
    return not workflow.modifier.is_main_snakefile()


def is_ours(rule: Any) -> bool:
    """Not a rule of an importing workflow. Names cannot tell, as it may change ours."""
    return rule.module_globals.get("plans") is rule.workflow.howsure.plans


@cache
def pool(variable: str, *gpus: str | None) -> str:
    """The folder of the workers that jobs find in this variable, however often rules are read."""
    os.environ[variable] = open_pool(gpus)
    return os.environ[variable]


def in_worker(variable: str) -> str:
    """A rule's shell command, which hands its job to the `pool` in this variable."""
    return (
        f'"$HOWSURE_PYTHON" -P -m howsure.runs.worker "${variable}"'
        " {params.task} {params.job} {log:q} {threads}"
    )


def may_submit(workflow: Any) -> bool:
    """False where it is certain, before the rules are read, that no cluster is involved."""
    return bool(workflow.nodes or workflow.remote_exec)


def on_cluster(workflow: Any) -> bool:
    """For a rule's functions. A dry run has no executor, but the profile's scope still tells."""
    by_profile = workflow.resource_scopes.is_local("gpu")
    return bool(by_profile or workflow.remote_exec or not workflow.local_exec)
