# What a sweep tries when it names no learner. Entries that do not suit the data are left out.
learners:
  - {name: sgd, schedule: linear, lr: "logspace(1e-4,1,5)", l2: [0, 1e-4, 1e-3, 1e-2, 0.1]}
  - {name: sgd, loss: hinge, schedule: linear, lr: "logspace(1e-4,1,5)", l2: [0, 1e-4, 1e-3, 1e-2, 0.1]}
  - {name: minibatch_gd, optimizer: adam, schedule: linear, lr: [0.003, 0.03, 0.3], l2: [0, 1e-4, 1e-3, 1e-2, 0.1]}
  - {name: batch_gd, optimizer: nesterov, l2: [0, 1e-4, 1e-3, 1e-2, 0.1]}
  - {name: least_squares, l2: [0, 1e-4, 1e-3, 1e-2, 0.1, 1, 10]}
  - {name: perceptron, keep: [last, average]}
  - {name: winnow, variant: [winnow2, balanced], alpha: [1.05, 1.2, 2]}
  - {name: hebb}
