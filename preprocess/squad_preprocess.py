"""The classic entry point for SQuAD 1.1 and 2.0."""

from functools import partial

from preprocess.reading.dumps import write_features

json2features = partial(write_features, allow_unanswerable=True)
