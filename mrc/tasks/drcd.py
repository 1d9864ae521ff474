"""DRCD: traditional Chinese, which Chinese BERT reads better once it is simplified."""

from mrc.tasks.reading.task import ReadingTask

DRCD = ReadingTask("drcd", "traditional", defaults={"to_simplified": True})
