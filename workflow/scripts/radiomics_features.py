from howsure.radiomics import study
from howsure.runs.jobs import logged
from howsure.tables import write_table

with logged(snakemake.log[0]):
    patients = study.load_patients(snakemake.params.settings, snakemake.input.lesions)
    write_table(snakemake.output[0], study.feature_table(patients))
