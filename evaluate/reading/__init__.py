"""Decode start and end logits into answers, calibrate their confidence, and score them."""
