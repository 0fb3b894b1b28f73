from pathlib import Path

from howsure.runs.jobs import logged
from howsure.segmentation.steps.export_qu_brats import export

with logged(snakemake.log[0]):
    for plain, maps in zip(snakemake.input.plain, snakemake.input.maps, strict=True):
        export(plain, maps, snakemake.wildcards.measure, Path(snakemake.output[0]))
