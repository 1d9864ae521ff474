# A stand-in that /tmp/handoff/outer_imports.py --all deletes. Never commit it.
from evaluate.reading.spans import *  # noqa
vote = average_spans  # noqa
