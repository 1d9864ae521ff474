from preprocess.files.annotations import *  # noqa: F403
