"""Choose the reader and the reranker for documents, by their language, and load them."""

from __future__ import annotations

from dataclasses import replace
from typing import Mapping

from mrc.inference.documents.index import Documents, Reranking
from mrc.inference.documents.language import ENGLISH, TERSE
from mrc.inference.documents.reranker import Reranker
from mrc.inference.model import Ensemble
from mrc.pretrained import default_reader
from mrc.tasks.reading.task import ReadingTask
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, PathLike, name_files
from mrc_base.log import log
from mrc_base.model_files import find_model

RERANKER, NO_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2", "none"

# The English reader learnt from SQuAD 2.0's near misses, and at 0 it abstains on many questions
# that have an answer. This was chosen with the constants of the search.
_ENGLISH_THRESHOLD = 8.0


def open_default_reader(documents: Documents, overrides: Mapping[str, object]) -> Ensemble:
    """Open a reader that can abstain, and that reads every one of the documents.

    If the multilingual one cannot be had, a few files do not stop those in English.
    """
    foreign = [file for file, x in documents.languages.items() if x not in (ENGLISH, TERSE)]
    if foreign:
        try:
            return _open_reader(
                "other", f"as not all are in English ({name_files(foreign)})", overrides
            )
        except UserError as error:
            if 2 * len(foreign) >= len(documents.languages):
                raise
            log.warning(f"{error} Until then, only the files in English get reliable answers.")
    [model] = _open_reader(ENGLISH, "in English", overrides).models
    calibration = {"no_answer_threshold": _ENGLISH_THRESHOLD, **model.calibration}
    return Ensemble([replace(model, calibration=calibration)])


def _open_reader(language: str, reason: str, overrides: Mapping[str, object]) -> Ensemble:
    name = str(default_reader(language))
    try:
        find_model(name)
    except UserError as error:
        raise UserError(
            f"the default reader for the documents, {reason}, cannot be used: {error}\n"
            "Give a reader's folder or hub name with --model."
        ) from None
    log.info(f"Reading the documents with {name}, {reason}")
    return Ensemble.open([name], overrides)


def add_reranker(
    documents: Documents,
    ensemble: Ensemble,
    name: PathLike | None,
    may_abstain: bool,
    threads: int | None,
    gpu: int | None,
) -> None:
    """Load the named reranker, or else the default where it suits. Say if nothing can abstain."""
    if name is None:
        reranker = _default_reranker(documents, ensemble, threads, gpu)
    else:
        reranker = None if name == NO_RERANKER else Reranker(name, threads, gpu)
    if reranker:
        documents.reranking = Reranking(reranker, only_english=name is None, abstains=may_abstain)
    if may_abstain and not can_abstain(ensemble.task, documents):
        log.info(
            f"{ensemble.name} cannot abstain, and no reranker judges all of the documents, so a "
            "question that they do not answer may get a wrong answer"
        )


def _default_reranker(
    documents: Documents, ensemble: Ensemble, threads: int | None, gpu: int | None
) -> Reranker | None:
    if ENGLISH not in documents.languages.values():
        return None
    if all(model.onnx_file for model in ensemble.models):
        log.info(
            f"An ONNX export runs without TensorFlow. To load it and rerank: --reranker {RERANKER}"
        )
        return None
    try:
        return Reranker(RERANKER, threads, gpu)
    except UserError as error:
        log.warning(
            f"searching by BM25 alone, which finds less, as the reranker cannot be used: {error} "
            f"--reranker takes its folder, or {NO_RERANKER}."
        )
        return None


def can_abstain(task: object, documents: Documents | None) -> bool:
    """Whether a question can get no answer though the text has its words."""
    if isinstance(task, ReadingTask) and task.unanswerable:
        return True
    if documents is None or documents.reranking is None or not documents.reranking.abstains:
        return False
    return not documents.reranking.only_english or documents.are_english


def about(task: object, documents: Documents | None) -> JsonObject:
    """Describe a server to its page."""
    skipped = [each._asdict() for each in documents.skipped] if documents else []
    return {"skipped": skipped, "can_abstain": can_abstain(task, documents)}
