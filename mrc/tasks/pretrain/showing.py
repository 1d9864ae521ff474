"""A window with one draw of its masks. Pre-training has no examples but its windows."""

from __future__ import annotations

from typing import Iterator

from mrc.settings import Settings
from mrc.tasks.data import Data
from mrc.tasks.showing import Seen, Showing


class MaskedShowing(Showing):
    def examples(self, data: Data, settings: Settings) -> Iterator[Seen]:
        store = self.store
        return (Seen(store.id_of(window), None, [window]) for window in range(len(store)))

    def facts(self, example: None) -> list[tuple[str, str]]:
        return []

    def findings(self, id_: str) -> list[tuple[str, str]]:
        return []

    def labelled(self, seen: Seen, window: int, tokens: list[str]) -> tuple[str, list[str]]:
        masks = zip(self.field("masked_lm_positions", window), self.field("masked_lm_ids", window))
        hidden = {position: self.token(index) for position, index in masks if position}
        marked = [f"{x}/{hidden[n]}" if n in hidden else x for n, x in enumerate(tokens)]
        order = "does not follow" if self.field("next_sentence_labels", window) else "follows"
        return f"label: {len(hidden)} as shown/hidden; the second segment {order}", marked


SHOWING = MaskedShowing
