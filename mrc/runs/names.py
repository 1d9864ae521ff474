"""The names in a run folder."""

FORMAT = 1

SETTINGS = "settings.json"
RESULTS = "results.json"
REPORT = "report.json"
PAGE = "report.html"
LOG = "log.txt"
WARNINGS = "warnings.json"
MISTAKES_FILES = ("mistakes.html", "doubtful_labels.csv")

# In each seed's folder.
PLANNED = "planned.json"
RESULT = "result.json"
METRICS = "metrics.jsonl"
BEST = "best"
PREDICTION_FILES = ("predictions.json", "nbest.json", "null_odds.json")
LABEL_PROBABILITIES = "label_probabilities.json"
DEV_FILES = (*PREDICTION_FILES, LABEL_PROBABILITIES)
BEST_SO_FAR = (BEST, *DEV_FILES)
TEST_FILES = tuple(f"test_{name}" for name in PREDICTION_FILES)
EVENTS = "tensorboard"
TRACKERS = "trackers.json"
