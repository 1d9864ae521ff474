"""Named entities: files to sentences, sentences to tagged windows."""
