"""Answer from a folder of documents: a search picks a few chunks, and a reader reads those."""
