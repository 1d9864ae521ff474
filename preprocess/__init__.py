"""Turn users' files into batches. Each kind of task has its examples, files and store modules."""
