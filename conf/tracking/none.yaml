# Keep the run folder only.
name: none
