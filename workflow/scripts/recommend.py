from howsure.runs.jobs import logged
from howsure.segmentation.analysis.holdout import Roles
from howsure.segmentation.steps.recommend import recommend
from howsure.segmentation.summaries import Summaries

files, params = snakemake.input, snakemake.params
with logged(snakemake.log[0]):
    judged, roles = Summaries(files.numbers), Roles.of(params.roles)
    recommend(judged, roles, files.sidecars, params.repeatability, snakemake.output)
