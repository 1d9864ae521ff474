from mrc.runs.results import *  # noqa: F403

shortfalls = baseline_warnings  # noqa: F405
