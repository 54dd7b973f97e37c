# scikit-learn's breast_cancer data set.
name: breast_cancer
