"""From users' files to batches. Each family has its examples, files, build and store modules."""
