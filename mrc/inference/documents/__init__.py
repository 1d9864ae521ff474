"""Answer from a folder of documents: BM25 picks a few chunks, and the reader reads only those."""
