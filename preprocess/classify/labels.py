from preprocess.classify.examples import *  # noqa: F403
