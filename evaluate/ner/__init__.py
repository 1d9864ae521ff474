"""From the scores of tags to entities, and their scores."""
