"""The tokenizer's earlier address."""

from tokenizations.tokenizer import Tokenizer

__all__ = ["Tokenizer"]
