"""The lengths that shape a window."""

from __future__ import annotations

from dataclasses import asdict, dataclass

from mrc_base.errors import UserError
from tokenizations.template import Template


@dataclass(frozen=True)
class WindowShape:
    """Lengths in tokens. `doc_stride` is the step between windows, not their overlap."""

    max_seq_length: int
    doc_stride: int = 128
    max_query_length: int = 64

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 < value < 2**31:
                raise UserError(f"--{name} must be between 1 and {2**31 - 1}, not {value}")

    def room(self, template: Template, segments: int) -> int:
        """The tokens of text that a window of this many segments holds."""
        room = self.max_seq_length - template.special_positions(segments)
        if room < segments:
            raise UserError(f"--max_seq_length {self.max_seq_length} leaves no room for the text")
        return room

    def require_room_for_passage(self, template: Template) -> None:
        special = template.special_positions(2)
        if self.max_seq_length <= self.max_query_length + special:
            raise UserError(
                f"--max_seq_length {self.max_seq_length} leaves no room for the passage beside "
                f"--max_query_length {self.max_query_length} and {special} special "
                "tokens. Raise the first or lower the second."
            )
