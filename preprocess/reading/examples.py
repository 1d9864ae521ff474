"""Questions and their gold answers, whatever the file's layout."""

from __future__ import annotations

from typing import NamedTuple


class GoldAnswer(NamedTuple):
    """A gold answer as the file states it. `start` is unchecked, and None where there is none."""

    text: str
    start: int | None = None


# The answers that are no part of the passage, as CJRC writes them. No other has an offset of -1.
YES, NO = VERDICTS = GoldAnswer("YES", -1), GoldAnswer("NO", -1)
UNKNOWN = GoldAnswer("", -1)  # one annotator's "no answer", beside the answers of others
_KINDS = {YES: "yes", NO: "no", UNKNOWN: "no_answer"}


class Question(NamedTuple):
    """One question on one passage, both exactly as the user wrote them.

    `answers` is empty where the question is unanswerable, and None where it has no labels.
    `source` names the file and record, for messages. `blank` says that the answer was left blank,
    which may mean either.
    """

    id: str
    text: str
    context: str
    answers: tuple[GoldAnswer, ...] | None
    source: str = ""
    blank: bool = False

    @property
    def group(self) -> str:
        """The key by which questions on one passage are held out together."""
        return self.context

    @property
    def kind(self) -> str:
        """The commonest kind of gold answer: span, yes, no or no_answer. The first wins a tie."""
        kinds = [_KINDS.get(answer, "span") for answer in self.answers or [UNKNOWN]]
        return max(kinds, key=lambda kind: (kinds.count(kind), kind != "no_answer"))


def from_cached_fields(
    id_: str, text: str, context: str, answers: list[list[object]] | None, source: str, blank: bool
) -> Question:
    """Rebuild a question from the JSON of its fields in the cache."""
    golds = None if answers is None else tuple(map(GoldAnswer._make, answers))
    return Question(id_, text, context, golds, source, blank)
