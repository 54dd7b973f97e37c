# Optuna's tree-structured Parzen estimator, in batches.
name: tpe
