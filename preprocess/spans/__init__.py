"""Answers of several spans: the windows of questions, with a tag for each word."""
