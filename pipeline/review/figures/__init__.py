"""The figures. Each function takes a run's record and yields what it can draw from it."""
