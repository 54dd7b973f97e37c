"""The run folder, and a run's life from launch to upload."""
