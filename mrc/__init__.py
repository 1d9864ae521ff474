"""Fine-tune BERT for machine reading comprehension, and answer questions with the result."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mrc_base.errors import UserError

if TYPE_CHECKING:
    from mrc.inference.reader import Answer, Reader

__all__ = ["Answer", "Reader", "UserError"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    """Import the reader on first use, so that the command line starts at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from mrc.inference import reader

    return getattr(reader, name)
