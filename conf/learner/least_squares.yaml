# Minimum-norm or ridge regression, in closed form.
name: least_squares
