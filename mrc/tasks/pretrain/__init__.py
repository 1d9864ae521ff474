"""Pre-training: a masked language model, with next-sentence prediction."""
