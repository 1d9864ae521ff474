"""The tasks. base.py says what a task is, and each built-in one has a folder."""
