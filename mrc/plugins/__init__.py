"""A user's own code: load it, hash it for a run's record, and detect patches that would be lost."""
