defaults:
  - _self_
  - task: trimodal
  - optimizer: auto
  - ray: local
  - experiment: null
  - override hydra/launcher: addbo_studies
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
out: null # the study's folder; null makes a new dated one under runs/
warm_start: null # another study's folder, or a CSV file
parallel: 1

budget: # totals for the study; with neither set, 100 trials
  trials: null
  time: null

trial:
  timeout: null
  cpus: 1
  gpus: 0
  resources: {}

mlflow:
  enabled: true
  uri: null # MLFLOW_TRACKING_URI, else sqlite:///mlflow.db
  experiment: addbo

hydra: # the study's folder is the only output
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${oc.env:ADDBO_HYDRA_DIR}
