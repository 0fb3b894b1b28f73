"""Overseeing a run from the Snakefile.

Snakemake's own hooks miss a run with nothing to do, come too late to change its lock or its jobs,
and are ignored in a module. So `oversee` wraps four methods of the workflow: `execute`,
`delete_output`, `_build_dag` and `_onstart`. Its executor's `print_job_error` is wrapped too.

An importing workflow keeps its own terminal, lock and signals, and its jobs are left alone.
"""

import atexit
import logging
import os
import signal
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any, NoReturn

import psutil
from snakemake.exceptions import format_exception_to_string
from snakemake.logging import get_event, logger
from snakemake_interface_logger_plugins.common import LogEvent

from howsure import settings, state
from howsure.amounts import duration
from howsure.errors import PREFIX, InputError, exit_on_input_error, no_room
from howsure.planning import Plans, make_plans
from howsure.runs import claims, repairs, results, submissions, terminal
from howsure.runs.executors import is_module, is_ours
from howsure.runs.failures import Failure, explain
from howsure.segmentation import targets

_OTHERS = (
    "The other subjects go ahead. What covers the whole study waits, and any such table, figure or "
    "report in results/ is from an earlier run."
)
_TRAINING = "Training needs every training and validation subject, so all that follows it waits."
_REPLACE = "Replace the file or remove its subject, and run the same command again."


def hush(workflow: Any) -> None:
    """Quieten what Snakemake says before a run begins."""
    logging.raiseExceptions = False  # on a full disk, each line for the log would give a traceback
    if workflow.is_main_process and _is_brief(workflow):
        terminal.hide("Assuming unrestricted", f"Config file {settings.DEFAULTS} is extended")


def _is_brief(workflow: Any) -> bool:
    return not is_module(workflow) and terminal.is_wanted(workflow.output_settings)


def oversee(workflow: Any, config: settings.Config) -> Plans:
    """Plan the study, and look after the run if this command makes one."""
    if not workflow.is_main_process:  # a cluster's job, which reads the Snakefile again
        claims.end_with_run()
        state.writable = False
        return submissions.inherited_plans() or make_plans(config, voxels=False)

    # `workflow.dryrun` is not known yet, nor whether this is a command such as --summary.
    claim, dry = claims.Claim(), workflow.output_settings.dryrun
    atexit.register(claim.release)
    state.writable = bool(claim)
    if claim:
        results.stamp_records()
    if dry:
        claim.release()
    elif claim:
        claim.sign()
        results.sweep()
    try:
        plans = make_plans(config, voxels=bool(claim))
    except KeyboardInterrupt:
        raise SystemExit(128 + signal.SIGINT) from None
    if claim and not settings.is_demo(config):
        results.set_demo_aside(config)
        results.stamp_records()

    run = _Run(workflow, plans, settings.is_demo(config), claim)
    workflow.execute = partial(run.execute, workflow.execute)
    workflow.delete_output = partial(run.delete_output, workflow.delete_output)
    workflow._build_dag = partial(run.build_dag, workflow._build_dag)
    return plans


class _Run(logging.Handler):
    """It handles Snakemake's log records to learn which jobs fail."""

    def __init__(self, workflow: Any, plans: Plans, demo: bool, claim: claims.Claim) -> None:
        super().__init__()
        self.workflow, self.plans, self.demo, self.claim = workflow, plans, demo, claim
        self.brief, self.imported = _is_brief(workflow), is_module(workflow)
        self.folder = Path.cwd()
        self.terminal: terminal.Terminal | None = None
        self.executing = self.held_back = False
        self.jobs: dict[int, Any] = {}
        self.failures: dict[int, Failure] = {}
        self.errors: list[str] = []
        self.said: dict[int, str | None] = {}
        self.stopped_by = 0

    def execute(self, execute: Callable[..., Any], **arguments: Any) -> None:
        workflow, self.executing = self.workflow, True
        if Path.cwd() != self.folder:
            self._end(1, f"{PREFIX}`workdir:` must come before the module's `use rule`")
        if not self.imported:
            workflow.execution_settings.lock = False
            workflow.dag_settings.force_incomplete = True
        if arguments["executor_plugin"].common_settings.dryrun_exec:
            execute(**arguments)
            if self.held_back:
                self._end(1, *self._damage())
            return
        self._require_lock()
        start = monotonic()
        try:
            with exit_on_input_error():
                failed = self._attempt(partial(execute, **arguments))
            if self.jobs or not (failed or self.stopped_by):  # or else the graph is half built
                repairs.drop_checkpoints(workflow.dag)
        finally:
            os.environ.pop(claims.VARIABLE, None)
            self.claim.release()

        if self.stopped_by:
            self._end(128 + self.stopped_by, f"{PREFIX}stopped. The same command goes on from here")
        if failed:
            stray = "".join(self.terminal.stray.copy()) if self.terminal else ""
            lines = explain(self.failures.values(), stray, self.errors)
            logs = map(os.path.relpath, workflow.logger_manager.get_logfile())
            if self.held_back:
                lines += self._damage()
            elif any(failure.is_damage for failure in self.failures.values()):
                lines += [_OTHERS, _REPLACE]
            elif self.failures and not no_room(lines[0]):
                lines.append("Once that is mended, run the same command: finished work is kept.")
            self._end(1, *lines, *(f"The run's log: {log}" for log in logs))
        if self.held_back:
            self._end(1, *self._damage())
        if self.brief:
            took = f"Finished in {duration(monotonic() - start)}."
            self._say(took if self.jobs else "Nothing to be done: the results are up to date.")
            self._say(*results.closing_lines(f for job in workflow.dag.jobs for f in job.output))

    def delete_output(self, delete: Callable[..., None], only_temp: bool, dryrun: bool) -> None:
        """`--delete-all-output` spares a live run, another study, and a copy of trained weights."""
        if not (dryrun or only_temp):
            self._require_lock()
            with exit_on_input_error():
                if self.demo:
                    results.check_no_real_study()
                elif kept := results.keep_weights():
                    self._say(f"{PREFIX}note: the trained weights are kept as {kept}")
        delete(only_temp=only_temp, dryrun=dryrun)

    def _require_lock(self) -> None:
        if not self.claim:
            busy = f"another run is using this folder ({claims.holder()})"
            self._end(1, f"{PREFIX}{busy}. Wait for it, or stop it")

    def _attempt(self, execute: Callable[[], Any]) -> bool:
        """Whether it failed."""
        workflow = self.workflow
        if not workflow.remote_execution_settings.immediate_submit:  # whose jobs must outlive it
            os.environ[claims.VARIABLE] = self.claim.signature
            workflow.register_envvars(claims.VARIABLE)
        workflow._onstart = partial(self._onstart, workflow._onstart)
        self.terminal = terminal.Terminal() if self.brief else None
        logger.addHandler(self)
        try:
            with self.terminal.in_charge() if self.terminal else nullcontext():
                execute()
        except KeyboardInterrupt:
            self.stopped_by = self.stopped_by or signal.SIGINT
        except InputError:
            raise
        except Exception as error:
            self.errors.append(format_exception_to_string(error, workflow.linemaps))
            if not self.brief and not self.stopped_by:
                raise
            terminal.log(self.errors[-1])
            return True
        finally:
            logger.removeHandler(self)
        return False

    def build_dag(self, build: Callable[[], None]) -> None:
        build()
        if not self.executing:
            return
        workflow, study = self.workflow, self.plans.segmentation
        repairs.force_stale_jobs(workflow)
        with exit_on_input_error():
            repairs.check_no_hidden_changes(workflow, study)
        self.held_back = bool(study and repairs.hold_back(workflow.dag, study))
        self.jobs = {job.jobid: job for job in workflow.dag.needrun_jobs() if is_ours(job.rule)}
        if workflow.dryrun or not self.jobs:
            return
        results.begin_run(self.demo)
        notes = self.plans.notes
        if study:
            results.set_aside(targets.outdated_figures(study), results.OUTDATED / "figures")
            results.set_aside(targets.outdated_exports(study), results.OUTDATED / "qu_brats")
            notes += [problem for problems in study.damaged.values() for problem in problems]
            trains = any(map(repairs.is_training, self.jobs.values())) and not workflow.touch
            if trains and not self.demo and (kept := results.keep_weights()):
                notes.append(f"training starts again. The earlier weights are kept as {kept}")
        for note in notes:
            logger.warning(f"{PREFIX}note: {note}")
        if self.terminal:
            self.terminal.begin(self.jobs)

    def emit(self, record: logging.LogRecord) -> None:
        event, fields = get_event(record), vars(record)
        if event == LogEvent.ERROR:
            self.errors.append(str(record.msg))
        elif event == LogEvent.GROUP_ERROR:
            self._note_failure(fields["job_error_info"], fields["aux_logs"])
        elif event == LogEvent.JOB_ERROR and not fields["indent"]:
            self._note_failure([fields], fields["log"][-1:])

    def _note_failure(self, members: list[dict[str, Any]], fallback: list[str]) -> None:
        """A damaged file stops its own subject. Any other failure stops the run, as is usual."""
        job = self.jobs.get(members[0]["jobid"])
        if not job or job.attempt <= job.restart_times:
            return
        name = " ".join(["job", job.rule.name, *job.wildcards])
        name += f" (in a group of {len(members):,})" * (len(members) > 1)
        logs = [log for member in members for log in member["log"]]
        said = self.said.get(job.jobid) or ""
        self.failures[job.jobid] = Failure(name, logs, said, "".join(fallback[:1]))
        scheduler, asked = self.workflow.scheduler, self.workflow.execution_settings.keep_going
        so_far = scheduler.keepgoing or len(self.failures) == 1
        scheduler.keepgoing = asked or (so_far and self.failures[job.jobid].is_damage)

    def _onstart(self, onstart: Callable[[Any], None], log: Any) -> None:
        executor = self.workflow.scheduler._executor
        report = executor.print_job_error

        def overhear(submitted: Any, msg: str | None = None, **more: Any) -> None:
            """For a group, Snakemake logs no word of the cluster's reason."""
            jobs = submitted.job.jobs if submitted.job.is_group() else [submitted.job]
            self.said |= {job.jobid: msg for job in jobs}
            report(submitted, msg, **more)

        executor.print_job_error = overhear
        if not self.imported:
            self._catch_signals()
        onstart(log)

    def _catch_signals(self) -> None:
        """Stop at once. Snakemake would wait for the running jobs, and training takes long."""

        def stop(number: int, frame: object) -> None:
            self.stopped_by = number
            if self.workflow.local_exec:
                for child in psutil.Process().children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
            raise KeyboardInterrupt  # on which Snakemake cancels a cluster's jobs

        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    signal.signal(number, stop)

    def _damage(self) -> list[str]:
        study = self.plans.segmentation
        assert study
        problems = [problem for problems in study.damaged.values() for problem in problems]
        waiting = _TRAINING if study.training_waits else _OTHERS
        return [*f"{PREFIX}{InputError(*problems)}".splitlines(), waiting, _REPLACE]

    def _say(self, *lines: str) -> None:
        terminal.log(*lines)
        with suppress(OSError):
            terminal.say(*lines)

    def _end(self, status: int, *lines: str) -> NoReturn:
        self._say(*lines)
        raise SystemExit(status)
