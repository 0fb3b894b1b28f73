"""Running the workflow: its jobs, workers and clusters, its progress, and its faults."""
