# Gradient descent on all examples at once.
name: batch_gd
