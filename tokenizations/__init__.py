"""A model's own tokenizer with character offsets, its template, and script conversion."""
