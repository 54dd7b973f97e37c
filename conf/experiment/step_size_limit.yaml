# @package _global_
kind: sweep
description: >-
  Batch descent on the squared loss is stable exactly while its step is below 1/λ, where λ is the top
  eigenvalue of XᵀX/m. Larger steps are faster right up to that limit.

learners:
  - {name: batch_gd, loss: squared, bias: false, epochs: 100, tol: 0, lr: "logspace(0.03,1.5,51)"}
datas:
  - {name: gaussian, dim: 20, samples: 1000, condition: 100, scale: none}
concepts:
  - {name: linear, noise: 0.1}
