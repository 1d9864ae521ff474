"""Us against transformers on PyTorch, by turns in one run. docs/performance.md has the method."""
