"""From start and end logits to answers, their confidence and their scores."""
