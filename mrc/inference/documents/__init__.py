"""Answer from a folder of documents: BM25 picks a few pieces, and the reader reads only those."""

from mrc.inference.documents.index import PIECES, Documents

__all__ = ["PIECES", "Documents"]
