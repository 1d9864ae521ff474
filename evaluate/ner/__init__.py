"""Decode tag logits into entities, and score them."""
