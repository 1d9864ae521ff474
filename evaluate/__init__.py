"""Decoding, the official scorers, and confidence intervals."""
