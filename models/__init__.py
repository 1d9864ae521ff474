"""BERT: its config, its graph, and its weights on disk."""
