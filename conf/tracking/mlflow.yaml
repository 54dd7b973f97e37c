# Record the run in MLflow.
name: mlflow
