"""Hyperparameter search: Optuna chooses and stops trials, and each trial is a `train` process."""
