from mrc.runs.resume import *  # noqa: F403
