"""The classic entry point for CMRC 2018: the text is not converted."""

from functools import partial

from preprocess.reading.dumps import write_features

json2features = partial(write_features, to_simplified=False)
