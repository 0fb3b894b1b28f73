# Snakemake reads this for every run; options on the command line win.
cores: all
resources:
  gpu: 1
scheduler: greedy # the default solver is slow with a thousand jobs waiting
rerun-incomplete: true
