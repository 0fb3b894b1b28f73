import os
import re
from itertools import filterfalse, product

from howsure.fingerprints import code_digest, has_key
from howsure.runs.executors import WHOLE, in_worker, may_submit, on_cluster, pool
from howsure.runs.needs import StudyNeeds, resources
from howsure.runs.worker import PLACES, Deferred, post
from howsure.segmentation import targets
from howsure.segmentation.models.gpus import list_gpus
from howsure.segmentation.study import PHANTOMS

STEPS = "howsure.segmentation.steps"

GPU_LIMIT = workflow.global_resources.get("gpu").value
if GPU_LIMIT == 0:
    os.environ.update(HOWSURE_NO_GPU="1")  # as --resources does not reach a cluster's jobs
DEVICE = "cpu" if os.environ.get("HOWSURE_NO_GPU") else study.settings["device"]
GPUS = [] if DEVICE == "cpu" else list_gpus(GPU_LIMIT or 1)
POOL = pool("HOWSURE_POOL", *GPUS)


def gpu_expected():
    """A login node seldom has one, though the others do."""
    return DEVICE != "cpu" if on_cluster(workflow) else bool(GPUS)


def network_threads(beside_a_gpu):
    """On a local CPU the network takes every core; Snakemake lowers each number to --cores."""
    local = beside_a_gpu if GPUS else 64
    if not may_submit(workflow):
        return local
    return lambda w: (
        max(beside_a_gpu, 4 if gpu_expected() else 8) if on_cluster(workflow) else local
    )


def network_resources(need):
    """Each local GPU has places for two jobs, which `share` counts in place of `gpu`."""
    local = {"share": WHOLE // (PLACES * len(GPUS))} if GPUS else {"gpu": 1}
    if not may_submit(workflow):  # functions would slow the graph of a large study
        return local
    return {
        "gpu": lambda w: int(gpu_expected()) if on_cluster(workflow) else local.get("gpu", 0),
        "share": lambda w: WHOLE if on_cluster(workflow) else local.get("share", 0),
        **resources(need),
    }


NEEDS = StudyNeeds(study, gpu_expected)
# Not a script, because Snakemake reruns a script's jobs whenever its file is touched.
IN_WORKER = in_worker("HOWSURE_POOL")

# Users' files are no rule's input: a digest of their content stands in `params`. So touching or
# moving them reruns nothing, and replacing one with an older file does.
DATA = [f"{PHANTOMS}/about.json"] if study.synthetic else []
WEIGHTS = ["results/model/weights.pt"] if study.trains else []


def one_of(names):
    return "|".join(map(re.escape, names))


# Snakemake reads a constraint again for each file, so a list of many subjects is quadratic.
wildcard_constraints:
    subject=one_of(study.subjects) if len(study.subjects) < 500 else "[^/]+",
    case=one_of(study.cases),
    region=one_of(study.regions),
    measure=one_of(study.measures),


def unless_made_with(key, path):
    """An input that reruns a heavy job whose key has changed, even without Snakemake's records.

    Never mark a rule's output `ancient`: whenever that rule must run, Snakemake does not even ask
    whether the jobs after it are out of date.
    """
    return ancient(RECORDS) if has_key(path, key) else RECORDS


def posted(job):
    """The name under which a worker finds `job()`. Params that take `output` are not tracked."""
    return "job" if workflow.dryrun else Deferred(lambda: post(POOL, job()))


def handed_over(step, job, output, names=None, weights=()):
    """`job()` with all else that its worker needs. `names` are the outputs that the step is told."""

    def whole():
        own = job()
        return own | {
            "step": step,
            "check": study.model_check,
            "model": {**own["model"], "weights": own["model"]["weights"] or list(weights)},
            "outputs": {name: output[name] for name in names or output.keys()},
            "device": DEVICE,
            "keep": list(output) if workflow.remote_exec else [],
        }

    return posted(whole)


def in_turn(wildcards):
    """A priority that finishes one subject before the next, so that each is loaded once."""
    return len(study.subjects) - study.order[wildcards.subject]


def case_folders(wildcards):
    return [f"results/maps/{wildcards.subject}/{case}" for case in study.cases]


def to_ask_for(rule, **wildcards):
    """One output of each of a rule's jobs: one that is missing, if any is.

    Snakemake's time goes by the files that are asked for, and most jobs write nine.
    """
    patterns, asked = list(map(str, rule.output)), []
    for values in product(*wildcards.values()):
        files = [pattern.format_map(dict(zip(wildcards, values))) for pattern in patterns]
        asked.append(next(filterfalse(os.path.exists, files), files[0]))
    return asked


def with_sidecars(stem, names):
    return {
        f"{name}{ending}": f"{stem}{name}{suffix}"
        for name in names
        for ending, suffix in (("", ".nii.gz"), ("_about", ".json"))
    }


def figure(name):
    return multiext(f"results/figures/{name}", ".png", ".pdf")
