"""Programs written against a release keep working: its flags, defaults, targets and names."""

import re
import shutil
import subprocess

import pytest

from tests.integration.releases.jobs import JOBS, VOCABULARY, data_flags, model_flags
from tests.integration.releases.likeness import assert_keeps, assert_keeps_files, read

TASKS = [job for job, (task, *_) in JOBS.items() if job == task]
CLASSIC_READERS = [f"preprocess.{name}_preprocess" for name in ("DRCD", "cmrc2018", "squad")]
PUBLIC = [
    *(f"mrc:Reader.{name}" for name in ("load", "answer", "answer_batch")),
    "mrc:Answer",
    *(
        f"tokenizations.official_tokenization:BertTokenizer{method}"
        for method in ("", ".tokenize", ".convert_tokens_to_ids", ".convert_ids_to_tokens")
    ),
    *(f"{module}:json2features" for module in CLASSIC_READERS),
    *(f"models.tf_modeling:{name}" for name in ("BertConfig", "BertConfig.from_json_file")),
    "models.tf_modeling:BertModelMRC",
    "models:init_from_checkpoint",
    "optimizations.tf_optimization:Optimizer",
    *(f"evaluate.{name}_output:write_predictions" for name in ("DRCD", "cmrc2018")),
    "evaluate.cmrc2018_evaluate:get_eval",
    "evaluate.predictions:read_predictions",
    "evaluate.scoring:score",
    "preprocess.layouts:read_questions",
    *(
        f"examples.utils:{name}"
        for name in ("check_args", "show_all_variables", "init_from_checkpoint")
    ),
]


def test_every_flag_of_every_verb_stays_with_its_default(release, today):
    listing = release.run("--help").partition("verbs (")[2].partition("\n\n")[0]
    verbs = re.findall(r"^  (\w+)", listing, re.MULTILINE)
    assert "train" in verbs
    for verb in verbs:
        old, new = release.call("flags", verb), today.call("flags", verb)
        assert not old.keys() - new.keys(), f"{verb} has lost flags"
        for name, flag in new.items():
            was = old.get(name, {**flag, "required": False})
            assert flag["required"] <= was["required"], f"{verb} now requires {name}"
            assert flag["values"] == was["values"], f"{verb} {name}"
            assert not flag["choices"] or set(was["choices"]) <= set(flag["choices"]), name
            if name == "--xla":  # now auto, which is still stored as false on a CPU; see below
                assert (was["default"], flag["default"]) == ("false", "")
                continue
            if name == "--pieces" and name in old:  # still 5 with the changelog's --reranker none
                assert (was["default"], flag["default"]) == ("5", "")
                continue
            assert not was["default"] or flag["default"] == was["default"], f"{verb} {name}"


@pytest.mark.parametrize("source", ["files", "sample"])
@pytest.mark.parametrize("task", TASKS)
def test_a_task_keeps_its_defaults_and_its_default_folder(
    release, today, data, task, source, tmp_path
):
    flags = ["--task", task] if source == "sample" else data_flags(task, data) + model_flags(data)

    # These two now fit their recipe to the files, so a program asks for the earlier defaults.
    upgrade = ["--defaults", 2] if source == "files" and task in ("classify", "ner") else []

    def settings(version, *more):
        folder, pattern = tmp_path / version.home.name, "runs/*/*/settings.json"
        folder.mkdir()
        version.run(*flags, *more, "--threads", 1, folder=folder, once=pattern, expect=130)
        return read(next(folder.glob(pattern)))

    # The sample lies in each version's own cache. `inputs` holds the hashes of its files.
    paths = ("train_file", "dev_file", "bert_config_file", "vocab_file")
    new, old = settings(today, *upgrade), settings(release)
    if old["precision"] == "bfloat16":  # as the changelog says, so narrow a model now has float32
        old["precision"] = "float32"
    assert_keeps(new, old, ignore=("format", "versions", *paths))


@pytest.mark.parametrize("task", TASKS)
def test_a_task_keeps_its_default_model(release, today, data, task, tmp_path):
    """A folder wins over the hub's model of its name, and its vocabulary shows in the dump."""
    for name, words in [("bert-base-chinese", VOCABULARY), ("bert-base-uncased", VOCABULARY[::-1])]:
        model = tmp_path / "google-bert" / name
        model.mkdir(parents=True)
        shutil.copy(data / "config.json", model)
        (model / "vocab.txt").write_text("\n".join(words) + "\n", encoding="utf-8")
    # These two now detect the language, and the made-up words are too few to pass for English.
    upgrade = ["--language", "english"] if task in ("classify", "ner") else []
    for version, name, more in [(release, "old", []), (today, "new", upgrade)]:
        flags = ("--dump_format", "jsonl", "--output_dir", name, *more)
        version.run("preprocess", *data_flags(task, data), *flags, folder=tmp_path)
    assert_keeps_files(tmp_path / "new", tmp_path / "old", "dev.jsonl")


def test_every_make_target_stays(release, today):
    targets = re.findall(r"^([a-z][\w-]*):", (release.root / "Makefile").read_text(), re.MULTILINE)
    assert "run" in targets
    for target in targets:
        # --question exits with 1 if there is a recipe to run, and runs none.
        asked = subprocess.run(["make", "--question", target], cwd=today.root)
        assert asked.returncode == 1, f"make {target} does nothing"


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_keeps_its_signature(release, today, name):
    old, new = (version.call("parameters", name) for version in (release, today))
    assert not [each for each, kind, default in new if kind == "KEYWORD_ONLY" and not default]
    # The docs of the releases offer no parameter that is keyword-only.
    old, new = ([each for each in listed if each[1] != "KEYWORD_ONLY"] for listed in (old, new))
    assert [each[:2] for each in new[: len(old)]] == [each[:2] for each in old]
    # A parameter that was required may gain a default, since every call gives it.
    assert all(was[2] in (None, now[2]) for was, now in zip(old, new))
    assert not [
        each for each, kind, default in new[len(old) :] if not default and "VAR" not in kind
    ]


@pytest.mark.parametrize("module", CLASSIC_READERS)
def test_classic_features_are_the_same(release, today, data, module):
    file = data / ("train_unanswerable.json" if "squad" in module else "train_chinese.json")
    arguments = ("classic_features", module, file, data / "vocab.txt")
    assert_keeps(today.call(*arguments), release.call(*arguments))
