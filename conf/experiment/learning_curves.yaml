# @package _global_
kind: pac
description: >-
  Halfspaces on the sphere. After one pass the perceptron's error falls only as (m/d)^(-1/3), so it
  needs about d/ε³ examples. Hebb's rule, which never looks at its mistakes, needs about d/ε².

learners:
  - {name: perceptron, bias: false}
  - {name: hebb, bias: false}
datas:
  - {name: sphere, dim: [25, 50, 100]}
concepts:
  - name: halfspace
pac:
  epsilon: [0.125, 0.1, 0.08, 0.064]
  delta: 0.1
