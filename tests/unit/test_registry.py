"""Names that are registered, and those of installed packages."""

import pytest

import mrc
from mrc.registry import CALLBACKS, TASKS, load_task
from mrc.tasks.classify.task import ClassifyTask
from mrc_base.errors import UserError


class Topics(ClassifyTask):
    pass


@pytest.fixture(autouse=True)
def restored(monkeypatch):
    for registry in (TASKS, CALLBACKS):
        monkeypatch.setattr(registry, "registered", dict(registry.registered))


@pytest.fixture
def install(tmp_path, monkeypatch):
    def write(package, line):
        folder = tmp_path / package / f"{package}-1.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        (folder / "entry_points.txt").write_text(f"[run_mrc.tasks]\n{line}\n")
        monkeypatch.syspath_prepend(folder.parent)

    return write


def test_a_class_or_a_preset_is_registered_by_its_kind():
    mrc.register("topics", Topics)
    mrc.register("short", mrc.Preset(Topics, defaults={"max_seq_length": 64}))
    mrc.register("topics", mrc.Callback)
    assert type(load_task("topics")) is type(load_task("short")) is Topics
    assert CALLBACKS["topics"] is mrc.Callback


def test_the_defaults_of_a_preset_are_parsed_as_flags_are():
    mrc.register("topics", mrc.Preset(Topics, defaults={"seed": 5, "lr": "1e-4"}))
    assert TASKS["topics"].defaults == {"seed": (5,), "lr": 1e-4}


@pytest.mark.parametrize(
    "name, item, said",
    [
        ("squad", Topics, "is taken"),
        ("../x", Topics, "may have only"),
        ("x", mrc.Preset(Topics, defaults={"max_length": 8}), "no setting 'max_length'"),
        ("x", dict, "is not a Task"),
    ],
)
def test_what_cannot_be_registered_is_refused(name, item, said):
    with pytest.raises(UserError, match=said):
        mrc.register(name, item)


def test_an_entry_point_adds_a_name_and_replaces_none(install):
    install("one", f"topics = {__name__}:Topics\nsquad = {__name__}:Topics")
    assert "topics" in TASKS and list(TASKS).count("squad") == 1
    assert type(load_task("topics")) is Topics and type(load_task("squad")) is not Topics


def test_a_broken_or_ambiguous_entry_point_is_named_and_harms_no_other(install):
    install("one", f"gone = no_such_module:Task\nodd = os:path\ntwice = {__name__}:Topics")
    install("two", "twice = elsewhere:Topics")
    for name, said in [("gone", "no_such_module"), ("odd", "not a subclass"), ("twice", "two")]:
        with pytest.raises(UserError, match=said):
            load_task(name)
    assert load_task("ner").noun == "sentence"
