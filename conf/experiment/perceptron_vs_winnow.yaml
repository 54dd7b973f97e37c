# @package _global_
kind: pac
description: >-
  Four bits decide the label, and the rest are irrelevant. As they multiply, the examples that the
  perceptron needs grow in proportion, and those that Winnow needs only with their logarithm.

learners:
  - name: perceptron
  - name: winnow
datas:
  - name: boolean
    dim: [32, 64, 128, 256, 512]
concepts:
  - name: disjunction
    k: 4
