# For SLURM, or with --executor for another cluster; see docs/clusters.md.
__use_yte__: true
__definitions__:
  - from subprocess import getstatusoutput

executor: slurm
# Where SLURM keeps no accounts, sacct only ever fails, and Snakemake would wait for good.
slurm-status-command: ?"squeue" if getstatusoutput("sacct --jobs 1")[0] else "sacct"
slurm-init-seconds-before-status-checks: 10
jobs: 100
retries: 2 # each with twice the memory and three times the run time
keep-going: true
latency-wait: 60
set-resource-scopes:
  gpu: local # a GPU for each submission, not one for the whole cluster

# Most rules work out their own memory and time from their input.
default-resources:
  mem_mb: 4000 * 2 ** (attempt - 1)
  runtime: 10 * 3 ** (attempt - 1)
  share: 25 # per cent of a submission, so four such jobs run at once

groups:
  predict: network_{subject}
  sample: network_{subject}

  predictive_entropy: subjects
  summarise: subjects
  judge: subjects
  draw_maps: subjects
  pack_viewer: subjects
  contour_subject: subjects

  split: study
  tabulate: study
  tabulate_trust: study
  recommend: study
  review: study
  export_qu_brats: study
  contours: study
  draw_statistics: study
  draw_subject_correlation: study
  draw_trust: study
  draw_review: study
  draw_training: study
  write_report: study

  radiomics_lesion: lesions
  radiomics_outlines: lesions

  radiomics_features: radiomics
  radiomics_model: radiomics
  radiomics_contours: radiomics
  radiomics_predictions: radiomics
  radiomics_figure: radiomics
  radiomics_pages: radiomics

# How many unconnected parts of a group go into one submission.
group-components:
  network_{subject}: 1000
  subjects: 8
  study: 1000
  lesions: 100
  radiomics: 1000
