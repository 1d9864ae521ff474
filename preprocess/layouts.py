"""The public reader of questions. Layout and encoding are told from the content, not the name."""

from preprocess.reading.questions import read_questions

__all__ = ["read_questions"]
