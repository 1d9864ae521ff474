from preprocess.files.tables import *  # noqa: F403
