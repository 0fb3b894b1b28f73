from howsure.runs.jobs import logged
from howsure.segmentation.steps.judge import judge

files, params = snakemake.input, snakemake.params
with logged(snakemake.log[0]):
    judge(
        params.folders,
        files.plain,
        files.median,
        params.subject,
        params.regions,
        snakemake.output[0],
    )
