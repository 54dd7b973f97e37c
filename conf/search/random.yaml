# A Sobol sample of the axes.
name: random
