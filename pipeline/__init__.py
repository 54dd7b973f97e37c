"""paclab from Python."""
