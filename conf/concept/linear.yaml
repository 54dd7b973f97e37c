# A linear function with Gaussian noise: regression.
name: linear
