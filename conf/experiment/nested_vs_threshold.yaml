# @package _global_
kind: pac
description: >-
  The perceptron on fair bits, learning nested functions and general threshold functions of all the inputs.

learners:
  - name: perceptron
datas:
  - {name: boolean, dim: [8, 16, 32, 64], density: 0.5}
concepts:
  - name: nested
  - name: threshold
pac:
  epsilon: 0.1
  delta: 0.1
