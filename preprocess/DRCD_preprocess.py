"""The classic entry point for DRCD: the model sees simplified characters."""

from functools import partial

from preprocess.reading.dumps import write_features

json2features = partial(write_features, to_simplified=True)
