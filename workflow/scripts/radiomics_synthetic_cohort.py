from pathlib import Path

from howsure.radiomics.phantoms import write_cohort
from howsure.runs.jobs import logged

with logged(snakemake.log[0]):
    write_cohort(Path(snakemake.output.cohort).parent, snakemake.params.seed)
