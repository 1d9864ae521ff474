"""CMRC 2018: simplified Chinese."""

from mrc.tasks.reading.task import ReadingTask

CMRC2018 = ReadingTask("cmrc2018", "simplified")
