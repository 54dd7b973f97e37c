"""Sends a run folder to MLflow."""
