from howsure.report.page import write_report
from howsure.report.plan import Shown
from howsure.runs.jobs import logged
from howsure.runs.results import RESULTS

params, outputs = snakemake.params, snakemake.output
with logged(snakemake.log[0]):
    shown = [Shown(*figure) for figure in params.figures]
    write_report(params.outline, shown, RESULTS, outputs.page, outputs.findings)
