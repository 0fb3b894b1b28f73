from howsure.files import read_json
from howsure.plotting import save_figure
from howsure.runs.jobs import logged
from howsure.segmentation.figures.training import draw_training

with logged(snakemake.log[0]):
    history = read_json(snakemake.input.history)["history"]
    figure = draw_training(history, *snakemake.params.subjects)
    save_figure(figure, snakemake.output, synthetic=snakemake.params.synthetic)
