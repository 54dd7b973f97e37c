# scikit-learn's diabetes data set.
name: diabetes
