from tokenizations.pipeline import *  # noqa: F403
