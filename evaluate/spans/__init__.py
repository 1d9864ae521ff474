"""Decode and score answers of several spans."""
