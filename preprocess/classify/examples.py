"""What every file layout is read into."""

from __future__ import annotations

from typing import NamedTuple

from preprocess.files.tfrecords import ReadyWindow


class Text(NamedTuple):
    id: str  # its own, or else its number from 0, counted through the files
    parts: tuple[str, ...]  # one text or two; none where it came as `ready` features
    label: str | None = None
    source: str = ""
    ready: ReadyWindow | None = None

    @property
    def group(self) -> str:
        """Copies of one example are held out together."""
        return str(self.ready.input_ids.tolist()) if self.ready else " \0 ".join(self.parts)
