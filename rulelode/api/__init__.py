"""The public API. The CLI calls nothing else."""
