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
warm_start: null # a study's folder, a CSV file, an Optuna storage, or mlflow:EXPERIMENT
related: null # a list of such sources, or of sweeps' folders, for a similar objective
enqueue: null # a list of parameters to try first
callbacks: null # functions like hooks.py:notify, called after each trial
parallel: 1

budget: # totals for the study; with none set, 100 trials
  trials: null
  time: null
  cost: null # of the metric that task.cost names
  steps: null
  patience: null # trials without a gain

early_stopping:
  max_step: null # the step at which a whole trial ends; setting it turns this on
  min_step: null

trial:
  timeout: null
  repeats: 1
  workloads_at_once: 1 # of one trial; they count towards `parallel`
  cpus: 1
  gpus: 0
  resources: {}

mlflow:
  enabled: true
  uri: null # MLFLOW_TRACKING_URI, else sqlite:///mlflow.db
  experiment: null # the one that you have set in MLflow, else addbo
  trials: auto # or all: which trials get a run of their own
  files: [] # patterns of a trial's files that its run gets

hydra: # the study's folder is the only output
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${oc.env:ADDBO_HYDRA_DIR}
