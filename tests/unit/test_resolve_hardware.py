"""What --xla auto and the default --micro_batch become."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from models.config import BertConfig
from mrc.resolve import Hardware, for_hardware
from mrc.runs.resume import RunIdentity, folder_for
from mrc.settings import Settings
from mrc.settings.parsing import parse_settings

BASE, GIB = BertConfig(21128, 768, 12, 12, 3072), 2**30


def settled(memory=40 * GIB, ranks=1, has_xla=True, stored=(), per_item=1, **given):
    settings = Settings(**{"precision": "bfloat16", "micro_batch": 8, **given})
    hardware, chooses = Hardware(ranks, memory, has_xla), "micro_batch" not in given
    settings = for_hardware(settings, dict(stored), hardware, BASE, 512, chooses, per_item)
    return settings.xla, settings.micro_batch


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, (True, 32)),
        ({"ranks": 8}, (True, 4)),
        ({"memory": 11 * GIB}, (True, 16)),
        ({"memory": 11 * GIB, "per_item": 4}, (True, 4)),
        ({"memory": GIB}, (True, 1)),
        ({"micro_batch": 5}, (True, 5)),
        ({"memory": None}, (False, 8)),
        ({"memory": None, "xla": True}, (True, 8)),
        ({"xla": False}, (False, 8)),
        ({"has_xla": False}, (False, 8)),
        ({"recompute": True}, (False, 8)),
        ({"deterministic": True}, (False, 8)),
        ({"max_steps": 0}, (False, 8)),
        ({"stored": {"xla": False, "micro_batch": 8}}, (False, 8)),
        ({"stored": {"xla": True, "micro_batch": 4}}, (True, 4)),
        ({"stored": {"xla": True, "micro_batch": 4}, "micro_batch": 2}, (True, 2)),
    ],
)
def test_the_choice(given, expected):
    assert settled(**given) == expected


def test_auto_names_a_folder_as_the_old_default_did():
    def folder(text):
        settings = Settings(**parse_settings({"xla": text}))
        return folder_for(RunIdentity(settings, SimpleNamespace(name="model"), {})).path

    assert folder("auto") == folder("false") == Path("runs/drcd/model_dee36ace") != folder("true")


def test_a_model_does_not_inherit_a_large_gpus_micro_batch():
    settings = Settings(micro_batch=64)
    assert settings.saved_with_model()["micro_batch"] == 64
    assert replace(settings, xla=True).saved_with_model()["micro_batch"] == 8
