"""What all tasks' windows share: the store, its cache, batches, dumps and findings."""
