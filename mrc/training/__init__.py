"""Training: job.py prepares a run, and trainer.py trains it."""
