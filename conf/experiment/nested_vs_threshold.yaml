# @package _global_
kind: pac
description: >-
  The perceptron on fair bits, learning nested functions and general threshold functions of all the inputs.

learners:
  - name: perceptron
datas:
  - {name: boolean, dim: [6, 8, 10, 12], density: 0.5}
concepts:
  - name: nested
  - {name: threshold, max_weight: 1000}
pac:
  epsilon: 0.05
  delta: 0.1
