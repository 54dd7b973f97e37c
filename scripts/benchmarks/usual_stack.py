"""The peer of a whole sweep: a Hydra multirun whose job fits scikit-learn and logs to MLflow."""

import functools
from typing import Any

import hydra
import mlflow
import numpy as np
from sklearn.linear_model import SGDClassifier


@functools.cache
def rows(path: str) -> tuple[np.ndarray, np.ndarray]:
    with np.load(path) as file:
        return file["X"], file["y"]


@hydra.main(version_base="1.3")
def job(config: Any) -> None:
    X, y = rows(config.path)
    cut = len(y) * 4 // 5
    model = SGDClassifier(
        "log_loss", alpha=config.l2, learning_rate="constant", eta0=config.lr, max_iter=10, tol=None
    ).fit(X[:cut], y[:cut])
    error = 1 - model.score(X[cut:], y[cut:])
    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    with mlflow.start_run():
        mlflow.log_params({"lr": config.lr, "l2": config.l2})
        mlflow.log_metric("val_error", error)
    print("val_error", error)


if __name__ == "__main__":
    job()
