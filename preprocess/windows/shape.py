"""The lengths that shape a window."""

from __future__ import annotations

from dataclasses import asdict, dataclass

from mrc_base.errors import UserError
from tokenizations.template import Template


@dataclass(frozen=True)
class WindowShape:
    """Lengths in tokens. `doc_stride` is the step between windows, unless an overlap is given."""

    max_seq_length: int
    doc_stride: int = 128
    max_query_length: int = 64
    window_overlap: int | None = None

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            least = 0 if name == "window_overlap" else 1
            if value is not None and not least <= value < 2**31:
                raise UserError(f"--{name} must be between {least} and {2**31 - 1}, not {value}")

    def room(self, template: Template, segments: int) -> int:
        """The tokens of text that a window of this many segments holds."""
        room = self.max_seq_length - template.special_positions(segments)
        if room < segments:
            raise UserError(f"--max_seq_length {self.max_seq_length} leaves no room for the text")
        if (self.window_overlap or 0) > room - segments:
            raise UserError(
                f"--window_overlap {self.window_overlap} is more than two windows of "
                f"--max_seq_length {self.max_seq_length} can share. Lower the first, or raise "
                "the second."
            )
        return room

    def require_room_for_passage(self, template: Template) -> None:
        special = template.special_positions(2)
        if self.max_seq_length <= self.max_query_length + special:
            raise UserError(
                f"--max_seq_length {self.max_seq_length} leaves no room for the passage beside "
                f"--max_query_length {self.max_query_length} and {special} special "
                "tokens. Raise the first or lower the second."
            )
        self.room(template, 2)
