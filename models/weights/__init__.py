"""Weights on disk: their names, and reading and writing them."""
