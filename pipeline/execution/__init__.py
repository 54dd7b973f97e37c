"""Runs shards on threads, GPUs or Ray, and journals their results."""
