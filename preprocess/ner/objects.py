from preprocess.ner.records import *  # noqa: F403
