"""Which NumPy suits which TensorFlow. Recent TensorFlows set no upper bound themselves."""

from __future__ import annotations

import re

# TensorFlow and NumPy, as in requirements/pins/.
KNOWN_TO_WORK = (("2.22", "2.5"), ("2.15", "1.26"), ("1.15", "1.18"))
NUMPY_LIMIT = "2.6"  # as in setup.cfg


def numpy_limit(tensorflow: str) -> str:
    """Return the first NumPy that is too new for this version of TensorFlow."""
    release = version_numbers(tensorflow)
    return "1.19" if release < [2] else "2" if release < [2, 18] else NUMPY_LIMIT


def version_numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
