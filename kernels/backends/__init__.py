"""Devices: each compiles the portable functions and holds arrays in its own way."""
