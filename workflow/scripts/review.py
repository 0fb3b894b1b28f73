from howsure.runs.jobs import logged
from howsure.segmentation.analysis.holdout import Roles
from howsure.segmentation.steps.review import review
from howsure.segmentation.summaries import Summaries

params = snakemake.params
with logged(snakemake.log[0]):
    judged, roles = Summaries(snakemake.input.numbers), Roles.of(params.roles)
    review(judged, roles, params.regions, params.trust, snakemake.output)
