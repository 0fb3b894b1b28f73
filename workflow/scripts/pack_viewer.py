from howsure.report.packing import pack_subject
from howsure.runs.jobs import logged

files, params = snakemake.input, snakemake.params
with logged(snakemake.log[0]):
    maps = {measure: list(files[measure]) for measure in params.measures}
    pack_subject(
        params.subject,
        params.modalities,
        params.ct,
        params.regions,
        files.plain,
        maps,
        snakemake.output[0],
    )
