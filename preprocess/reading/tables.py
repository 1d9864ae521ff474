from preprocess.reading.fields import *  # noqa: F403
