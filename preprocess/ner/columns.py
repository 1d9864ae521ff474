from preprocess.ner.conll import *  # noqa: F403
