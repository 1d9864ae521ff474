"""The one logger. The command line sends it to stderr and to the run's log file."""

import logging

log = logging.getLogger("mrc")
