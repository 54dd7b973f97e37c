"""Known results, set beside a run's measurements wherever their assumptions hold."""
