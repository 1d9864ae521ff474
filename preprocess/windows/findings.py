"""What was mended, dropped or cut on the way from questions to windows."""

from __future__ import annotations

from typing import Any, Sequence

from preprocess.reading.examples import Question

KINDS = (
    "repaired",
    "ambiguous",
    "answer_not_found",
    "dropped",
    "truncated_questions",
    "longer_than_window",
)


class Findings:
    """Collects, by question index, what goes into a store's report."""

    def __init__(self) -> None:
        self.indices: dict[str, list[int]] = {kind: [] for kind in KINDS}
        self.causes: dict[int, str] = {}

    def note(self, kind: str, index: int, cause: str = "") -> None:
        """Count a question under `kind`. Giving a cause makes it an error under --strict."""
        self.indices[kind].append(index)
        if cause:
            self.causes.setdefault(index, cause)

    def report(
        self, questions: Sequence[Question], windows: int, unknown_token_share: float
    ) -> dict[str, Any]:
        return {
            "questions": len(questions),
            "windows": windows,
            **{kind: len(found) for kind, found in self.indices.items()},
            "unknown_token_share": unknown_token_share,
            **{
                f"{kind}_ids": [questions[index].id for index in found]
                for kind, found in self.indices.items()
            },
        }
