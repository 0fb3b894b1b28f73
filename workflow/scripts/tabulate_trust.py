from howsure.runs.jobs import logged
from howsure.segmentation.steps.tabulate_trust import tabulate_trust
from howsure.segmentation.summaries import Summaries

params = snakemake.params
with logged(snakemake.log[0]):
    judged = Summaries(snakemake.input.judgements)
    tabulate_trust(
        judged, params.regions, dict(params.samples), params.repeatability, snakemake.output
    )
