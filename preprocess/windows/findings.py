from preprocess.windows.store import *  # noqa: F403
