# @package _global_
kind: pac
description: >-
  With random labels, a hyperplane through the origin separates m points half of the time at m = 2d,
  and the fall sharpens as d grows. There is nothing to learn, so no row is certified.

learners:
  - {name: perceptron, bias: false}
datas:
  - {name: gaussian, dim: [5, 10, 20]}
concepts:
  - {name: halfspace, noise: 0.5}
pac:
  sizes: [2, 4, 6, 8, 10, 12, 15, 18, 20, 22, 25, 28, 32, 36, 40, 44, 48, 52, 56, 60]
  separability: true
