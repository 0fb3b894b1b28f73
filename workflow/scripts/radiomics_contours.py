from howsure.radiomics import study
from howsure.radiomics.contour_tables import contour_tables
from howsure.runs.jobs import logged
from howsure.tables import write_table

inputs = snakemake.input
with logged(snakemake.log[0]):
    patients = study.every_outline(snakemake.params.settings, inputs.model, inputs.outlines)
    for name, table in contour_tables(patients).items():
        write_table(snakemake.output[name], table)
