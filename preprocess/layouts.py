"""The public way to read questions. Layout and encoding are detected from the content."""

from preprocess.reading.files import read_questions

__all__ = ["read_questions"]
