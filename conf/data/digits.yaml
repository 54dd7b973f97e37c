# scikit-learn's digits data set.
name: digits
