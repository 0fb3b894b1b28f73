from howsure.plotting import save_figure
from howsure.runs.jobs import logged
from howsure.segmentation.steps.draw_trust import trust_figure
from howsure.segmentation.summaries import Summaries

params, wildcards = snakemake.params, snakemake.wildcards
with logged(snakemake.log[0]):
    judged, cases = Summaries(snakemake.input.judgements), dict(params.cases)
    figure = trust_figure(
        wildcards.kind, judged, cases, params.regions, wildcards.region, params.target
    )
    save_figure(figure, snakemake.output, synthetic=params.synthetic)
