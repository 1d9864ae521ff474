"""Span decoding and the official scorers."""
