"""The little that every package shares."""
