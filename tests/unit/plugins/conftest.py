import sys

import pytest

from mrc.plugins import loading
from mrc.registry import CALLBACKS, LOSSES, TASKS


@pytest.fixture(autouse=True)
def as_a_new_process(monkeypatch, tmp_path):
    for registry in (TASKS, LOSSES, CALLBACKS):
        monkeypatch.setattr(registry, "registered", dict(registry.registered))
    monkeypatch.setattr(loading, "_loaded", {})
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.chdir(tmp_path)
    before = set(sys.modules)
    yield
    for name in set(sys.modules) - before:
        if str(tmp_path) in str(vars(sys.modules[name]).get("__file__")):
            del sys.modules[name]
