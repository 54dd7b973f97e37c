# The perceptron, returning its average over all steps.
name: perceptron
keep: average
