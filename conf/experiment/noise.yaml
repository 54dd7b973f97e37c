# @package _global_
kind: pac
description: >-
  Flipped labels leave the perceptron's last model at an error of arccos(1 − 2·noise)/π for ever. Its
  average still learns, and so does Hebb's rule, which needs 1/(1 − 2·noise)² times the examples.

learners:
  - {name: perceptron, bias: false, keep: [last, average]}
  - {name: hebb, bias: false}
datas:
  - {name: sphere, dim: 32}
concepts:
  - {name: halfspace, noise: [0, 0.1, 0.2, 0.3]}
pac:
  delta: 0.1
  max_samples: 30000
