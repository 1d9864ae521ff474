from mrc.runs.files import *  # noqa: F403
