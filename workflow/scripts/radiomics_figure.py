from howsure.plotting import save_figure
from howsure.radiomics import study
from howsure.radiomics.figures import FIGURES
from howsure.radiomics.performance import Performance
from howsure.runs.jobs import logged

inputs = snakemake.input
with logged(snakemake.log[0]):
    predictions, _ = study.predict(
        snakemake.params.settings, inputs.model, inputs.lesions, inputs.outlines
    )
    performance = Performance.of(predictions, inputs.cross_validation)
    figure = FIGURES[snakemake.wildcards.figure](predictions, performance)
    save_figure(figure, snakemake.output, synthetic=predictions.saved.synthetic)
