"""SQuAD 1.1, and SQuAD 2.0, whose questions may have no answer."""

from mrc.tasks.reading.task import ReadingTask

SQUAD = ReadingTask("squad", "english", defaults={"max_seq_length": 384})
SQUAD2 = ReadingTask("squad2", "english", unanswerable=True, defaults=SQUAD.defaults)
