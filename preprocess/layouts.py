"""The public way to read questions. Layout and encoding are told from the content, not the name."""

from preprocess.reading.files import read_questions

__all__ = ["read_questions"]
