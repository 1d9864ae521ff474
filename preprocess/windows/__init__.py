"""What all tasks' windows share: the store, its cache, batches and dumps."""
