"""What was without_surrogates, dropped or cut on the way from examples to windows, and what --strict does."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np

from mrc_base.errors import UserError
from tokenizations.tokenizer import Tokenizer

_FAULTS_SHOWN = 5


class Faults(NamedTuple):
    """What a user is told of the findings that have a cause."""

    examples: int = 0  # how many have a fault
    first_few: Sequence[str] = ()  # a line for each of the first examples
    first_of_kind: Mapping[str, str] = {}  # the source and cause of each kind's first case
    causes: Mapping[str, Sequence[str]] = {}  # all of each example's, by its id

    def refuse(self, noun: str) -> None:
        """What --strict does: stop if any label was repaired or could not be used."""
        if self.examples:
            lines = [f"--strict: {self.examples} {noun}(s) would be repaired or dropped:"]
            lines += [f"  {line}" for line in self.first_few]
            if self.examples > len(self.first_few):
                lines.append(f"  and {self.examples - len(self.first_few)} more")
            raise UserError("\n".join([*lines, "Mend the data, or leave out --strict."]))


class Findings:
    """Collects, by index among `examples`, what goes into a store's report."""

    def __init__(self, examples: Sequence[Any], kinds: Sequence[str]) -> None:
        self._examples = examples
        self._found: dict[str, list[tuple[int, str]]] = {kind: [] for kind in kinds}
        self._causes: dict[int, list[str]] = {}

    def note(self, kind: str, index: int, cause: str = "") -> None:
        """Count a case under `kind`. Giving a cause makes it an error under --strict."""
        self._found[kind].append((index, cause))
        if cause:
            self._causes.setdefault(index, []).append(cause)

    def note_where(self, kind: str, is_case: Any, cause: str = "") -> None:
        """`is_case` has a truth value for each example."""
        for index in np.flatnonzero(is_case).tolist():
            self.note(kind, index, cause)

    def counts(self) -> dict[str, int]:
        return {kind: len(cases) for kind, cases in self._found.items()}

    def ids(self) -> dict[str, list[str]]:
        return {
            f"{kind}_ids": list(dict.fromkeys(self._examples[index].id for index, _ in cases))
            for kind, cases in self._found.items()
        }

    def faults(self) -> Faults:
        examples, causes = self._examples, self._causes
        shown = sorted(causes)[:_FAULTS_SHOWN]
        firsts = {kind: cases[0] for kind, cases in self._found.items() if cases and cases[0][1]}
        return Faults(
            len(causes),
            [f"{examples[n].source} (id {examples[n].id}): {causes[n][0]}" for n in shown],
            {kind: f"{examples[n].source}: {cause}" for kind, (n, cause) in firsts.items()},
            {examples[n].id: causes[n] for n in causes},
        )


def unknown_share(ids: np.ndarray, tokenizer: Tokenizer, special_tokens: int = 0) -> float:
    """The share of `ids` that the vocabulary lacks, not counting `special_tokens` of them."""
    unknown = int(np.count_nonzero(ids == tokenizer.template.unknown))
    return unknown / max(len(ids) - special_tokens, 1)
