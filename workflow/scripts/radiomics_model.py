from howsure.files import write_json
from howsure.radiomics import study, wording
from howsure.radiomics.cohort import notes_on
from howsure.runs.jobs import logged
from howsure.tables import write_table

with logged(snakemake.log[0]):
    cohort = study.load_cohort(snakemake.params.settings, snakemake.input.lesions)
    saved, tables = study.fit(cohort)
    write_json(snakemake.output.notes, notes_on(cohort))
    saved.write(snakemake.output.model)
    for name, table in tables.items():
        write_table(snakemake.output[name], table)
print("howsure:", wording.verdict(saved.model))
