# A stand-in that /tmp/handoff/outer_imports.py --all deletes. Never commit it.
from mrc.experiments.sweep.study import *  # noqa
