from howsure.files import read_json
from howsure.radiomics import pages, study
from howsure.radiomics.performance import Performance
from howsure.runs.jobs import logged

inputs, outputs = snakemake.input, snakemake.output
with logged(snakemake.log[0]):
    predictions, _ = study.predict(
        snakemake.params.settings, inputs.model, inputs.lesions, inputs.outlines
    )
    performance = Performance.of(predictions, inputs.cross_validation)
    names = pages.write_patient_pages(
        outputs.pages, predictions, performance, snakemake.params.limit
    )
    links = {row: f"patients/{name}" for row, name in names.items()}
    pages.write_index(outputs.summary, predictions, performance, links, read_json(inputs.notes))
