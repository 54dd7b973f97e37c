# @package _global_
kind: sweep
description: >-
  On separable data the logistic loss has no minimum. Descent keeps growing the weights, and turns
  them towards the separator of largest margin, but only as fast as 1/ln t.

learners:
  - name: batch_gd
    loss: logistic
    bias: false
    lr: 2
    tol: 0
    epochs: [10, 30, 100, 300, 1000, 3000, 10000, 30000, 100000, 300000, 1000000]
datas:
  - {name: gaussian, dim: 2, samples: 20, scale: none, validation: 0, test: 0}
concepts:
  - {name: halfspace, margin: 0.3}
search:
  metric: log_loss
dtype: float64
