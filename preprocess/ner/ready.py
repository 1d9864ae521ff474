from preprocess.ner.store import *  # noqa: F403
