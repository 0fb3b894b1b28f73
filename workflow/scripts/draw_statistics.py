from howsure.plotting import save_figure
from howsure.runs.jobs import logged
from howsure.segmentation.steps.draw_statistics import statistics_figure
from howsure.segmentation.summaries import Summaries

params, wildcards = snakemake.params, snakemake.wildcards
with logged(snakemake.log[0]):
    figure = statistics_figure(
        wildcards.kind,
        Summaries([*snakemake.input.summaries, *snakemake.input.judgements]),
        dict(params.cases),
        params.regions,
        wildcards.region,
        wildcards.measure,
        params.shown,
    )
    save_figure(figure, snakemake.output, synthetic=params.synthetic)
