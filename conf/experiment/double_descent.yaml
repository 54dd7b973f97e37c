# @package _global_
kind: pac
description: >-
  The risk of minimum-norm least squares falls, peaks where the examples just determine the weights,
  and falls again. At ε = 0.8, 23 examples are enough and 40 are not, so m lies past the peak.

learners:
  - {name: least_squares, bias: false}
datas:
  - {name: gaussian, dim: 40}
concepts:
  - {name: linear, noise: 0.25}
pac:
  epsilon: 0.8
