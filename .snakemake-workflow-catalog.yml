usage:
  mandatory-flags:
    desc: >-
      The rules import the howsure package, so first install the same release beside Snakemake
      with pip (see docs/install.md). The default scheduler is slow with a study's thousand jobs.
    flags: --scheduler greedy
  software-stack-deployment:
    conda: true
  report: true
