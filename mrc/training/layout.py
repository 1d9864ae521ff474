"""The names in a run folder, for those who read one without TensorFlow."""

FORMAT = 1

SETTINGS = "settings.json"
RESULTS = "results.json"
REPORT = "report.json"
PAGE = "report.html"
LOG = "log.txt"
