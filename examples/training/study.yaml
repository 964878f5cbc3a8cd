task:
  function: train.py:train
  metric: loss
  space:
    rate: {float: [1e-4, 1e-1], log: true, default: 1e-3}
    decay: {float: [1e-6, 1], log: true, default: 1e-4}
    momentum: {float: [0.5, 0.99], default: 0.9}
    batch: {int: [16, 512], log: true, default: 200}
    width: {int: [16, 256], log: true, default: 100}
    layers: {int: [1, 3], default: 1}
    activation: {choice: [relu, tanh, logistic], default: relu}
early_stopping: {max_step: 40}
budget: {steps: 800}
ray: none
