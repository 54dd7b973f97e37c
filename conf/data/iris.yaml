# scikit-learn's iris data set.
name: iris
