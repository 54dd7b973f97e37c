"""Hyperparameter sweeps: search, ranking and the winner."""
