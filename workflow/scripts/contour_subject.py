from howsure.runs.jobs import logged
from howsure.segmentation.steps.contours import measure_subject

inputs, params = snakemake.input, snakemake.params
with logged(snakemake.log[0]):
    outlines = measure_subject(params.job, inputs.plain, inputs.samples, params.record)
    outlines.write(snakemake.output[0])
