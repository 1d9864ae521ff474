"""From users' files to batches: layouts, examples, windows, the feature store."""
