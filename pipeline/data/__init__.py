"""Reads, splits and prepares the user's examples."""
