# The perceptron, returning its model with the fewest training errors.
name: perceptron
keep: pocket
