"""Changes to Snakemake's graph of jobs, after a fault in an earlier run or in a subject's files."""

import shutil
from itertools import product
from pathlib import Path
from typing import Any

from snakemake.settings.enums import RerunTrigger

from howsure.amounts import some
from howsure.errors import InputError
from howsure.fingerprints import has_key
from howsure.runs.executors import is_ours
from howsure.runs.results import IN_PROGRESS, RECORDS, RESULTS, WEIGHTS
from howsure.segmentation.study import Study


def force_stale_jobs(workflow: Any) -> None:
    """Run each job again whose result Snakemake wrongly takes for current.

    It does so where its record of the job is lost or cut short, and where `--rerun-triggers`
    leaves out `params`, which is how the rules see users' files.
    """
    dag, can_record = workflow.dag, workflow.execution_settings.keep_metadata
    ignores_params = RerunTrigger.PARAMS not in workflow.rerun_triggers

    def is_stale(job: Any) -> bool:
        if job.params.get("key"):
            return _has_changed_key(job)
        if dag.reason(job).no_metadata:
            return bool(can_record)
        return ignores_params and bool(workflow.persistence.params_changed(job))

    if stale := [j for j in dag.jobs if is_ours(j.rule) and not dag.needrun(j) and is_stale(j)]:
        dag.forcefiles.update(path for job in stale for path in job.output)
        workflow.async_run(dag.update_needrun())


def check_no_hidden_changes(workflow: Any, study: Study | None) -> None:
    """Refuse `--touch` and `--allowed-rules` where they would pass a stale result as current."""
    jobs = [job for job in workflow.dag.needrun_jobs() if is_ours(job.rule)]
    if workflow.touch:
        option, has_changed = "--touch", workflow.persistence.params_changed
        paths = [p for j in jobs if _has_changed_key(j) or has_changed(j) for p in j.output[:1]]
    elif workflow.dag_settings.allowed_rules and study:
        option, rewritten = "--allowed-rules", {path for job in jobs for path in job.output}
        keys = {
            f"{RESULTS}/maps/{subject}/{case}/mean.json": study.sampling(subject, case)["key"]
            for subject, case in product(study.sampled, study.cases)
        }
        paths = [path for path in keys if path not in rewritten and not has_key(path, keys[path])]
    else:
        return
    if stale := [path for path in paths if Path(path).exists()]:
        raise InputError(
            f"{some(stale, 3)}: made with other inputs or settings than the current ones, which "
            f"{option} would hide. Run without it"
        )


def _has_changed_key(job: Any) -> bool:
    """A keyed rule lists RECORDS as `ancient` only if its stored result holds the job's key."""
    has_records = any(path == str(RECORDS) and not path.is_ancient for path in job.input)
    return has_records and bool(job.params.get("key"))


def hold_back(dag: Any, study: Study) -> bool:
    """Drop the jobs that need a damaged file, and all after them. Returns whether there were any.

    Letting them fail would delete their outputs, which hold again once the file is restored.
    """

    def waits(job: Any) -> bool:
        if not is_ours(job.rule):
            return False
        if is_training(job):
            return study.training_waits
        if job.rule.name.endswith("check_model"):
            return study.model_check["subject"]["name"] in study.damaged
        return job.wildcards.get("subject") in study.damaged

    dropped = list(dag.bfs(dag.depending, *filter(waits, dag.needrun_jobs())))
    for job in dropped:
        dag.delete_job(job, recursive=False, add_dependencies=True)  # as --omit-from does
    return bool(dropped)


def is_training(job: Any) -> bool:
    return str(WEIGHTS) in job.output


def drop_checkpoints(dag: Any) -> None:
    """Only once Snakemake has recorded the training: until then, it would delete the weights."""
    for job in filter(is_training, dag.jobs):
        if dag.finished(job) or not dag.needrun(job):
            shutil.rmtree(IN_PROGRESS, ignore_errors=True)
