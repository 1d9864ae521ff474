"""Vocabularies, WordPiece with character offsets, and script conversion."""
