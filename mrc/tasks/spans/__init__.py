"""Answers of several spans."""
