"""Us against transformers on PyTorch, by turns in one run. docs/results.md has the method."""
