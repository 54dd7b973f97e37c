"""The terminal table, the report and its figures, all drawn from a run folder."""
