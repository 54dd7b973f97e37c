"""Generated problems: where the examples come from, and the target that labels them."""
