"""Index the chunks of documents with BM25, and search them. The index is cached by content."""

from __future__ import annotations

import json
import operator
import unicodedata
from dataclasses import astuple, dataclass
from typing import NamedTuple, Sequence

import numpy as np

from mrc.inference.documents.chunking import LARGEST, SMALLEST, chunk_ranges
from mrc.inference.documents.files import find_files, is_prose, read_passages
from mrc.tasks.reading.requests import Answer, Request, checked_request
from mrc_base.errors import UserError
from mrc_base.files import PathLike, name_files
from mrc_base.log import log
from mrc_base.optional import require
from preprocess.files.opening import printable_name
from preprocess.windows.cache import DataSource, cached
from preprocess.windows.store import FeatureData
from tokenizations.ragged import row_splits
from tokenizations.simplified import simplify

CHUNKS = 5  # that are read for a question, unless --pieces is given
_FORMAT = 1  # raise it when the same files would give other chunks or terms

# Scripts that put no space between words, or as Korean does, none before their endings.
_UNSPACED = "".join(
    rf"\p{{scx={script}}}"
    for script in ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar")
)
_LETTER = r"\p{L}\p{M}\p{N}"


class Chunk(NamedTuple):
    file: str
    record: str | None  # the place of its passage in a data file; None in a text file
    start: int  # in the file's text, or in that passage
    text: str


@dataclass(frozen=True)
class DocumentAnswer(Answer):
    """An answer whose `start` and `end` are in `file`, or in the passage of its `record`.

    `context` is the chunk that was read, which begins at `context_start`, and `passage` its rank.
    """

    file: str | None = None
    record: str | None = None
    context: str = ""
    context_start: int = 0


class Hits(NamedTuple):
    """The chunks that were found for a question."""

    question: str
    chunks: list[Chunk]  # best first
    scores: list[float]  # BM25's

    @property
    def request(self) -> Request:
        """The question with its chunks as passages, each penalised by its lower BM25 score.

        A reader is often sure of an answer in the wrong chunk.
        """
        passages = [chunk.text for chunk in self.chunks] or [""]
        return Request(self.question, passages, [self.scores[0] - each for each in self.scores])

    def locate(self, answer: Answer) -> DocumentAnswer:
        """Find where an answer to `request` lies in its file."""
        if answer.passage is None:
            return DocumentAnswer(*astuple(answer))
        file, record, start, text = self.chunks[answer.passage]
        in_file = answer.text, start + answer.start, start + answer.end
        return DocumentAnswer(
            *in_file, answer.probability, answer.passage, file, record, text, start
        )


class Documents:
    """Finds the `top_k` likeliest chunks for a question. Threads may share it."""

    def __init__(
        self,
        paths: Sequence[PathLike],
        top_k: int = CHUNKS,
        encoding: str | None = None,
        cache_dir: PathLike | None = None,
    ) -> None:
        self.top_k, self._terms = top_k, Terms()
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
        """Rank the chunks that share a term with the question. The earlier one wins a tie."""
        checked_request((question, ""))
        arrays, scores = self._arrays, np.zeros(len(self), np.float32)
        for term in self._terms(question):
            if term in self._numbers:
                own = slice(*arrays["term_bounds"][self._numbers[term] :][:2])
                scores[arrays["holders"][own]] += arrays["weights"][own]
        last = min(self.top_k, len(scores))
        rivals = np.flatnonzero((scores >= np.partition(scores, -last)[-last]) & (scores > 0))
        best = rivals[np.argsort(-scores[rivals], kind="stable")[:last]]
        return Hits(question, list(map(self._chunk, best)), scores[best].tolist())

    def _chunk(self, number: int) -> Chunk:
        start, end = self._arrays["piece_bounds"][number : number + 2]
        file_number, *rest = json.loads(self._arrays["pieces"][start:end].tobytes())
        return Chunk(self.files[file_number], *rest)

    def _build(self, source: DataSource) -> FeatureData:
        numbers: dict[str, int] = {}
        stored, terms = [], []
        for passage in read_passages(list(map(str, source.paths)), source.encoding):
            for start, end in chunk_ranges(passage.text):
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
            "piece_bounds": row_splits(list(map(len, stored))),
            # For each term, a run of the chunks that hold it and of its weight in each.
            "term_bounds": matrix["indptr"],
            "holders": matrix["indices"],
            "weights": matrix["data"],
        }
        return FeatureData(arrays, {}, labels=list(numbers))


class Terms:
    """Splits text into English stems, or into characters and their pairs in unspaced scripts."""

    def __init__(self) -> None:
        regex = require("regex", "--documents")
        self._stemming = require("Stemmer", "--documents")
        listed = require("bm25s.stopwords", "--documents").STOPWORDS_EN_PLUS
        self._stop_words = set(listed) - {"won"}  # it is listed as a half of "won't"
        self._accents = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+")
        self._unspaced = regex.compile(rf"(?V1)[[{_UNSPACED}]&&[{_LETTER}]]+")
        self._word = regex.compile(rf"[{_LETTER}]+")

    @property
    def version(self) -> str:
        """The stemmer's version, since an index is of no use with other stems."""
        return self._stemming.version()

    def __call__(self, text: str) -> list[str]:
        runs = []
        if not text.isascii():
            text = self._accents.sub("", unicodedata.normalize("NFKD", text))
            text = unicodedata.normalize("NFC", text)
            runs, text = self._unspaced.findall(text), self._unspaced.sub(" ", text)
        words = [x for x in self._word.findall(text.casefold()) if x not in self._stop_words]
        terms = self._stemming.Stemmer("english").stemWords(words)  # threads cannot share one
        for run in simplify(" ".join(runs)).split() if runs else ():
            terms += [*run, *map(operator.add, run, run[1:])]
        return terms
