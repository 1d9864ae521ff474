"""A multiple-choice question, whatever the file's layout."""

from __future__ import annotations

from typing import NamedTuple, Sequence


class ChoiceQuestion(NamedTuple):
    """`label` is the right option's text, or None. `context` is empty without a passage."""

    id: str
    text: str
    context: str
    options: Sequence[str]
    label: str | None = None
    source: str = ""

    @property
    def group(self) -> str:
        """The key by which questions are held out together. Many may share a bare question."""
        return self.context or "\n".join([self.text, *sorted(self.options)])
