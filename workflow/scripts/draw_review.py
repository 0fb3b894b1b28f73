from howsure.plotting import save_figure
from howsure.runs.jobs import logged
from howsure.segmentation.steps.draw_trust import review_figure

params = snakemake.params
with logged(snakemake.log[0]):
    figure = review_figure(snakemake.input.subjects, params.regions, params.good_dice)
    save_figure(figure, snakemake.output, synthetic=params.synthetic)
