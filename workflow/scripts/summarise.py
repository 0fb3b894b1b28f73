from howsure.runs.jobs import logged
from howsure.segmentation.steps.summarise import summarise

params, output = snakemake.params, snakemake.output.numbers
with logged(snakemake.log[0]):
    summarise(
        params.folders, snakemake.input.plain, params.label, params.regions, params.measures, output
    )
