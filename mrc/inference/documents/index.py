"""Documents as pieces with their BM25 weights, kept in the cache by the files' content."""

from __future__ import annotations

import json
from typing import Sequence

import numpy as np

from mrc.inference.documents.cutting import LARGEST, SMALLEST, cut
from mrc.inference.documents.files import find_files, is_prose, read_passages
from mrc.inference.documents.hits import Hits, Piece
from mrc.inference.documents.terms import Terms
from mrc.tasks.reading.requests import checked_request
from mrc_base.errors import UserError
from mrc_base.file_names import name_files
from mrc_base.files import PathLike
from mrc_base.log import log
from mrc_base.optional import require
from preprocess.files.opening import printable_name
from preprocess.windows.cache import DataSource, cached
from preprocess.windows.store import Built
from tokenizations.runs import run_bounds

PIECES = 5
_FORMAT = 1  # raise it when the same files would give other pieces or terms


class Documents:
    """Finds the likeliest `pieces` for a question. Threads may share it."""

    def __init__(
        self,
        paths: Sequence[PathLike],
        pieces: int = PIECES,
        encoding: str | None = None,
        cache_dir: PathLike | None = None,
    ) -> None:
        self.pieces, self._terms = pieces, Terms()
        files = find_files(paths)
        self.files = list(map(printable_name, files))
        source = DataSource(files, encoding=encoding, cache_dir=cache_dir)
        key = ["documents", _FORMAT, SMALLEST, LARGEST, self._terms.version]
        built = cached(source, None, [*key, *map(is_prose, files)], lambda: self._build(source))
        self._arrays = built.arrays
        self._numbers = {term: number for number, term in enumerate(built.labels)}
        log.info(f"documents: {len(self):,} piece(s) in {len(files):,} file(s)")

    def __len__(self) -> int:
        return len(self._arrays["piece_bounds"]) - 1

    def search(self, question: str) -> Hits:
        """Only pieces that share a term with the question. Of equal scores, the earlier wins."""
        checked_request((question, ""))
        arrays, scores = self._arrays, np.zeros(len(self), np.float32)
        for term in self._terms(question):
            if term in self._numbers:
                own = slice(*arrays["term_bounds"][self._numbers[term] :][:2])
                scores[arrays["holders"][own]] += arrays["weights"][own]
        last = min(self.pieces, len(scores))
        rivals = np.flatnonzero((scores >= np.partition(scores, -last)[-last]) & (scores > 0))
        best = rivals[np.argsort(-scores[rivals], kind="stable")[:last]]
        return Hits(question, list(map(self._piece, best)), scores[best].tolist())

    def _piece(self, number: int) -> Piece:
        start, end = self._arrays["piece_bounds"][number : number + 2]
        file_number, *rest = json.loads(self._arrays["pieces"][start:end].tobytes())
        return Piece(self.files[file_number], *rest)

    def _build(self, source: DataSource) -> Built:
        numbers: dict[str, int] = {}
        stored, terms = [], []
        for passage in read_passages(list(map(str, source.paths)), source.encoding):
            for start, end in cut(passage.text):
                text = passage.text[start:end]
                fields = [passage.file_number, passage.record, start, text]
                stored.append(json.dumps(fields, ensure_ascii=False).encode("utf-8"))
                terms.append([numbers.setdefault(x, len(numbers)) for x in self._terms(text)])
        if not numbers:
            raise UserError(
                f"{name_files(self.files)}: no words to search. A data file needs its passages in "
                "a field or column such as 'context' or 'text'."
            )
        bm25 = require("bm25s", "--documents").BM25(k1=1.2, b=0.75)
        matrix = bm25.build_index_from_ids(list(numbers.values()), terms, show_progress=False)
        arrays = {
            "pieces": np.frombuffer(b"".join(stored), np.uint8),
            "piece_bounds": run_bounds(list(map(len, stored))),
            # For each term, a run of the pieces that hold it and of its weight in each.
            "term_bounds": matrix["indptr"],
            "holders": matrix["indices"],
            "weights": matrix["data"],
        }
        return Built(arrays, {}, labels=list(numbers))
