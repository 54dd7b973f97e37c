"""The mathematics, as scalar functions that every kernel on every device shares. Labels are 0 and 1."""
