from mrc.runs.folders import *  # noqa: F403
