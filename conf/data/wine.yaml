# scikit-learn's wine data set.
name: wine
