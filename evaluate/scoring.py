"""The public scorers of reading comprehension."""

from evaluate.reading.scorers import CMRC, SQUAD, score

__all__ = ["CMRC", "SQUAD", "score"]
