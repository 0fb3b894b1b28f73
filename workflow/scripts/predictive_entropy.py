from howsure.runs.jobs import logged
from howsure.segmentation.steps.predictive_entropy import write_predictive_entropy

with logged(snakemake.log[0]):
    write_predictive_entropy(snakemake.input[0], snakemake.output[0])
