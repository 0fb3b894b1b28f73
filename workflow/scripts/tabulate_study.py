from howsure.runs.jobs import logged
from howsure.segmentation.steps.tabulate import tabulate
from howsure.segmentation.summaries import Summaries

params = snakemake.params
with logged(snakemake.log[0]):
    summaries = Summaries(snakemake.input.summaries)
    tabulate(summaries, params.regions, params.measures, params.cases, snakemake.output)
