from preprocess.files.records import *  # noqa: F403
