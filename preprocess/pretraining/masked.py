from preprocess.pretraining.store import *  # noqa: F403
