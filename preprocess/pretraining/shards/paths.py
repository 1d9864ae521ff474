from preprocess.pretraining.shards import *  # noqa: F403
