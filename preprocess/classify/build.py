from preprocess.classify.store import *  # noqa: F403
