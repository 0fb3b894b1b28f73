from howsure.radiomics.assess import assess_outlines
from howsure.radiomics.contour_tables import contour_tables
from howsure.radiomics.outlines import Outlines
from howsure.runs.jobs import logged
from howsure.tables import write_table

inputs, params, outputs = snakemake.input, snakemake.params, snakemake.output
with logged(snakemake.log[0]):
    subjects = list(zip(params.ids, map(Outlines.read, inputs.subjects), strict=True))
    predictions = assess_outlines(params.model, subjects, outputs.pages, inputs.trained or None)
    for name, table in {"predictions": predictions, **contour_tables(subjects)}.items():
        write_table(outputs[name], table)
