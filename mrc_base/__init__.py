"""Errors, logging and file handling that every package shares."""

__version__ = "0.3.0"
