# Adds or subtracts the example after each mistake.
name: perceptron
