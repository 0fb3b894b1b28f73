import pandas as pd

from howsure.runs.jobs import logged
from howsure.tables import write_table

with logged(snakemake.log[0]):
    table = pd.DataFrame(snakemake.params.rows, columns=["subject", "grade", "split"])
    write_table(snakemake.output[0], table)
