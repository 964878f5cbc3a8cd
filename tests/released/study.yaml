task:
  function: model.py:loss
  metric: tps
  direction: maximize
  space:
    buffers: {int: [128, 32768], log: true, default: 1024}
    batch: {int: [16, 256], step: 16}
    solver: {choice: [adam, sgd, rms]}
    nesterov: {choice: [true, false], when: {solver: sgd}}
    w: {float: [0, 1], size: 3}
  constraints: ["buffers + 100 * batch <= 48000"]
optimizer: {name: auto, group_size: 3}
seed: 2
budget: {trials: 24}
trial: {cpus: 0.5}
mlflow: {experiment: released}
