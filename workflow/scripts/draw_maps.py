from howsure.plotting import save_figure
from howsure.runs.jobs import logged
from howsure.segmentation.steps.draw_maps import maps_figure

files, params, wildcards = snakemake.input, snakemake.params, snakemake.wildcards
with logged(snakemake.log[0]):
    figure = maps_figure(
        files.cases,
        files.median,
        files.iqr,
        params.subject,
        params.modalities,
        params.regions,
        wildcards.region,
        wildcards.measure,
    )
    save_figure(figure, snakemake.output, synthetic=params.synthetic)
