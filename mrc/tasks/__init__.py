"""The tasks: which reader, head, metric and defaults belong together."""

from __future__ import annotations

from mrc.tasks.classify.task import CLASSIFY
from mrc.tasks.cmrc2018 import CMRC2018
from mrc.tasks.drcd import DRCD
from mrc.tasks.ner.task import NER
from mrc.tasks.pretrain.task import PRETRAIN
from mrc.tasks.squad import SQUAD, SQUAD2
from mrc.tasks.task import Task

TASKS: dict[str, Task] = {
    task.name: task for task in (DRCD, CMRC2018, SQUAD, SQUAD2, CLASSIFY, NER, PRETRAIN)
}
ALIASES = {"cmrc": "cmrc2018"}
