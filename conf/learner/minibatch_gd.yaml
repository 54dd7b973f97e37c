# Gradient descent on batch_size examples at a time.
name: minibatch_gd
