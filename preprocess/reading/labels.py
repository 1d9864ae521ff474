from preprocess.reading.answers import *  # noqa: F403
