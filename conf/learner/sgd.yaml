# Gradient descent on one example at a time.
name: sgd
