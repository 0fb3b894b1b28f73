from howsure.radiomics import study
from howsure.radiomics.performance import Performance
from howsure.runs.jobs import logged
from howsure.tables import write_table

inputs, outputs = snakemake.input, snakemake.output
with logged(snakemake.log[0]):
    predictions, new = study.predict(
        snakemake.params.settings, inputs.model, inputs.lesions, inputs.outlines
    )
    performance = Performance.of(predictions, inputs.cross_validation)
    write_table(outputs.predictions, predictions.table)
    write_table(outputs.new_features, study.feature_table(new))
    write_table(outputs.metrics, performance.metrics_table())
    write_table(outputs.lights, performance.lights_table())
if missed := len(predictions.table) - len(predictions.assessed):
    print(f"howsure: note: {missed} not assessed; {outputs.predictions} gives each one's reason")
