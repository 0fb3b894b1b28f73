import json
import os

from howsure.errors import exit_on_input_error
from howsure.fingerprints import code_digest
from howsure.radiomics.plan import DEMO, templates_digest
from howsure.runs import needs
from howsure.runs.executors import in_worker, pool
from howsure.runs.needs import resources
from howsure.runs.worker import Deferred, post

# Importing the readers takes twenty times as long as measuring a lesion, so workers stay warm.
LESION_POOL = pool("HOWSURE_LESION_POOL", *[None] * (os.cpu_count() or 1))
IN_LESION_WORKER = in_worker("HOWSURE_LESION_POOL")

RADIOMICS_JOBS = radiomics_plan.jobs()
COHORT_LESIONS, NEW_LESIONS = (
    [f"results/radiomics/lesions/{scan.key}.json" for scan in scans]
    for scans in (radiomics_plan.cohort_scans, radiomics_plan.new_scans)
)
OUTLINE_JOBS = (
    radiomics_plan.jobs(perturbed=True) if radiomics_plan.settings["perturbation"] else {}
)
OUTLINES = [f"results/radiomics/outlines/{key}.json" for key in OUTLINE_JOBS]
CONTOUR_TABLES = {
    name: f"results/radiomics/contours/{name}.tsv"
    for name in ("samples", "intervals", "repeatability")
    if OUTLINES
}

# What memory and run time follow from.
IMAGES = {scan.key: scan.image for scan in radiomics_plan.cohort_scans + radiomics_plan.new_scans}
COHORT_TABLES = [radiomics_plan.settings[key] for key in ("data", "outcomes", "patients")]
PERTURBATIONS, PAGES = (radiomics_plan.settings[key] for key in ("perturbations", "pages"))
COHORT_RESOURCES = resources(lambda w: needs.cohort(COHORT_TABLES, len(IMAGES)))


def lesion_job(job, output):
    return Deferred(lambda: post(LESION_POOL, json.loads(job.argument) | {"output": str(output)}))


def lesions_for_a_model(wildcards):
    with exit_on_input_error():
        radiomics_plan.require_model()
    return COHORT_LESIONS
