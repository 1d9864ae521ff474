"""Reading comprehension: an answer is a span of its passage."""
