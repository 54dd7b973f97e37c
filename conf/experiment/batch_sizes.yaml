# @package _global_
kind: sweep
description: >-
  One objective, three batch sizes, and the same 20 passes. Small batches make more updates and get
  near the optimum first; their noise then holds them off it, the more so the larger the step.

learners:
  - {name: sgd, l2: 0.001, tol: 0, epochs: 20, lr: "logspace(1e-4,100,19)"}
  - {name: minibatch_gd, l2: 0.001, tol: 0, epochs: 20, lr: "logspace(1e-4,100,19)"}
  - {name: batch_gd, l2: 0.001, tol: 0, epochs: 20, lr: "logspace(1e-4,100,19)"}
datas:
  - {name: gaussian, dim: 50, samples: 10000, condition: 100, scale: none}
concepts:
  - name: logistic
search:
  metric: log_loss
