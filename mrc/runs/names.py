"""The names in a run folder, for those who read one without TensorFlow."""

from __future__ import annotations

import re
from pathlib import Path

FORMAT = 1

SETTINGS = "settings.json"
RESULTS = "results.json"
REPORT = "report.json"
PAGE = "report.html"
LOG = "log.txt"

# In each seed's folder.
RESULT = "result.json"
METRICS = "metrics.jsonl"
BEST = "best"
PREDICTION_FILES = ("predictions.json", "nbest.json", "null_odds.json")
TRACKING = ("tensorboard", "trackers.json")


def seed_path(run: Path, seed: int) -> Path:
    return run / f"seed_{seed}"


def seeds_in(run: Path) -> list[int]:
    matches = (re.fullmatch(r"seed_(\d+)", path.name) for path in run.glob("seed_*"))
    return sorted(int(match[1]) for match in matches if match)
