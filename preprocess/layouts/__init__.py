"""Data files to questions. Layout and encoding are told from the content, never from the name."""

from preprocess.layouts.reader import read_questions

__all__ = ["read_questions"]
