"""Command lines that were written for Google's run_squad.py and Hugging Face's run_qa.py."""

import json
import re
import shlex
import shutil

import pytest
import tensorflow.compat.v1 as tf

from models import init_from_checkpoint
from models.tf_modeling import BertConfig, BertModelMRC
from mrc.commands import foreign, parser_for
from mrc.commands.flags import training_flags
from mrc.resolve import given_by_user
from mrc.settings import DECLARED, FITTED
from mrc.settings.aliases import ALIASES
from mrc.settings.parsing import parse_settings
from mrc_base.errors import UserError
from mrc_base.model_files import find_model
from tests.cli import ROOT
from tests.toy import results, run_here, value_of

HUGGING_FACE = "--model_name_or_path m"
GOOGLE = "--init_checkpoint c"


def translated(line):
    arguments = parser_for("train").parse(shlex.split(line))
    foreign.translate(arguments)
    task, given = given_by_user(arguments.task, training_flags(arguments), arguments.config)
    return {"task": task, **given}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"{GOOGLE} --doc_stride=64", {"doc_stride": 64, "window_overlap": None}),
        (f"{HUGGING_FACE} --doc_stride 64", {"doc_stride": None, "window_overlap": 64}),
        (f"{HUGGING_FACE} --task squad --doc_stride 64", {"window_overlap": 64, "lr": None}),
        ("--learning_rate 1e-4 --doc_stride 64", {"lr": 1e-4, "doc_stride": 64, "seed": None}),
        (f"{GOOGLE} --nodo_lower_case --nouse_tpu", {"do_lower_case": False, "task": "qa"}),
        (f"{GOOGLE} --do_predict=True", {"max_steps": 0}),
        (f"{GOOGLE} --do_train --do_predict", {"max_steps": None, "train_epochs": 3}),
        (f"{GOOGLE} --version_2_with_negative=True", {"unanswerable": True}),
        (f"{HUGGING_FACE} --do_eval --max_steps 9", {"max_steps": 0}),
        (f"{HUGGING_FACE} --dataset_name squad_v2", {"task": "squad2"}),
        (f"{HUGGING_FACE} --model_revision v2 --tokenizer_name m", {"model": "m@v2"}),
        (f"{HUGGING_FACE} --warmup_steps 5 --max_steps 20", {"warmup_rate": 0.25}),
        (f"{HUGGING_FACE} --warmup_steps 0 --warmup_ratio 0.2", {"warmup_rate": 0.2}),
        (f"{HUGGING_FACE} --fp16 --bf16 False", {"precision": "float16"}),
        (f"{HUGGING_FACE} --float16 --lr 1e-4", {"precision": "float16", "lr": 1e-4}),
        (f"{HUGGING_FACE} --report_to none --eval_strategy epoch", {"eval_epochs": 1}),
    ],
)
def test_a_flag_keeps_its_meaning(line, expected):
    settings = translated(line)
    assert {name: settings.get(name) for name in expected} == expected


def test_a_batch_for_each_device_becomes_the_whole_batch(monkeypatch):
    monkeypatch.setenv("HOROVOD_SIZE", "8")
    settings = translated("--per_gpu_train_batch_size=2 --gradient_accumulation_steps 3")
    assert (settings["n_batch"], settings["micro_batch"]) == (48, 2)
    assert translated(HUGGING_FACE)["n_batch"] == 64
    assert translated("--train_batch_size 24")["n_batch"] == 24


def test_our_own_command_line_is_left_as_it_is(caplog):
    line = "--task squad --doc_stride 64 --output_dir gs://bucket"
    assert translated(line) == {"task": "squad", "doc_stride": 64, "checkpoint_dir": "gs://bucket"}
    assert not caplog.records


def test_the_defaults_and_flags_are_those_of_transformers():
    from transformers import TrainingArguments

    theirs = {name: x.default for name, x in TrainingArguments.__dataclass_fields__.items()}
    ours = {name: each.default for name, each in DECLARED.items()}
    ours.update(translated(HUGGING_FACE))
    names = "learning_rate num_train_epochs per_device_train_batch_size warmup_steps max_grad_norm"
    for name in [*names.split(), "adam_beta1", "adam_beta2", "adam_epsilon"]:
        assert ours[ALIASES[name].setting] == theirs[name], name
    assert (ours["weight_decay"], ours["seed"]) == (theirs["weight_decay"], (theirs["seed"],))


def test_every_row_of_the_table_can_be_given():
    assert not ALIASES.keys() & DECLARED.keys()
    for name, alias in ALIASES.items():
        assert alias.setting in ("", "task", *DECLARED, *FITTED), name
        for theirs, ours in (alias.cases or {}).items():
            value = translated(f"--{name} {theirs}").get(alias.setting)
            assert value in (ours, (ours,)), name


def test_all_that_cannot_be_kept_is_named_at_once(capsys, toy_run):
    flags = {
        "--use_tpu true": "CPUs and GPUs",
        "--dataset_name trivia_qa": "--train_file",
        "--null_score_diff_threshold -2.5": "predict --no_answer_threshold",
        "--warmup_steps 500": "--warmup_rate",
        "--tokenizer_name other": "the model's own",
        "--learning_rate 0.1": "disagrees with --lr 0.2",
        "--do_train false": f"run-mrc predict --model {toy_run}",
    }
    words = [*" ".join([GOOGLE, *flags]).split(), "--lr", 0.2, "--output_dir", toy_run]
    lines = run_here(capsys, *words, "--overwrite_output_dir", expect=2).err.splitlines()
    said = dict(line.strip().split(": ", 1) for line in lines[1:])
    assert said.keys() == flags.keys() and all(flags[flag] in said[flag] for flag in flags)
    with pytest.raises(UserError, match="gs://bucket: the run folder must be on a file system"):
        translated(f"{GOOGLE} --output_dir=gs://bucket")


def test_all_unknown_flags_are_named_at_once_with_hints_that_hold(capsys):
    line = "--epochs 3 --batch-size=8 --n_bach 4 --fsdp x --learning_rat -1 --layer_norm 1"
    assert run_here(capsys, *line.split(), expect=2).err.splitlines()[:-1] == [
        "error: unknown argument --epochs. Did you mean --train_epochs?",
        "unknown argument --batch_size. Did you mean --n_batch?",
        "unknown argument --n_bach. Did you mean --n_batch?",
        "unknown argument --fsdp.",
        "unknown argument --learning_rat. Did you mean --lr?",
        "unknown argument --layer_norm.",
    ]
    said = run_here(capsys, "sweep", "--init_checkpoint", "x", expect=2).err
    assert "Did you mean --init_restore_dir?" in said
    with pytest.raises(UserError, match=r"Did you mean train_epochs\?"):
        parse_settings({"epochs": 3})


def test_a_file_to_predict_that_has_no_answers_is_a_test_file(toy, tmp_path):
    labelled, bare = value_of(toy, "--dev_file"), tmp_path / "test.json"
    bare.write_text(json.dumps([{"id": "q", "question": "Who?", "context": "She."}]))
    assert translated(f"--predict_file {labelled}")["dev_file"] == (str(labelled),)
    assert translated(f"--predict_file {bare}")["test_file"] == (str(bare),)


def test_the_flags_may_be_in_a_file(tmp_path, capsys):
    (tmp_path / "a.json").write_text(json.dumps({"model_name_or_path": "m", "push_to_hub": True}))
    assert "--push_to_hub true: nothing" in run_here(capsys, tmp_path / "a.json", expect=2).err


@pytest.fixture(scope="module")
def their_files(public_data, tmp_path_factory):
    """A few of SQuAD's paragraphs, and the small BERT, under the names that the examples use."""
    folder = tmp_path_factory.mktemp("theirs")
    model = find_model("google/bert_uncased_L-2_H-128_A-2")
    (folder / "data").mkdir()
    for name, source in [("train-v1.1.json", "train_part.json"), ("dev-v1.1.json", "dev_500.json")]:
        article = json.loads((public_data / "squad1" / source).read_bytes())["data"][0]
        article["paragraphs"] = article["paragraphs"][:5]
        (folder / "data" / name).write_text(json.dumps({"data": [article]}))
    shutil.copytree(model.config.parent, folder / "bert-base-uncased")
    shutil.copy(model.vocab, folder)
    shutil.copy(model.config, folder / "bert_config.json")
    with tf.Graph().as_default(), tf.Session() as session:
        config = BertConfig.from_json_file(model.config)
        BertModelMRC(config, False, tf.placeholder(tf.int32, [None, None]))
        init_from_checkpoint(str(model.weights))
        session.run(tf.global_variables_initializer())
        saver = tf.train.Saver(tf.global_variables("bert"))
        saver.save(session, str(folder / "bert_model.ckpt"), write_meta_graph=False)
    return folder


@pytest.mark.parametrize(("example", "seed"), [(0, 123), (1, 42)], ids=["google", "hugging_face"])
def test_their_example_trains_and_scores(their_files, example, seed, capsys, monkeypatch):
    """The docs have each README's first command line, flag for flag."""
    page = (ROOT / "docs" / "training.md").read_text(encoding="utf-8")
    section = page.split("## Coming from other scripts\n")[1]
    line = re.findall(r"(?s)```sh\nrun-mrc (.*?)```", section)[example].replace("\\\n", " ")
    words = line.replace("$BERT_BASE_DIR", ".").replace("$SQUAD_DIR", "data").split()
    monkeypatch.chdir(their_files)
    said = run_here(capsys, *words, "--threads", 1).err
    run = their_files / re.split("[= ]", line.strip())[-1]
    settings, (result,) = json.loads((run / "settings.json").read_bytes()), results(run)["seeds"]
    assert [settings[name] for name in ("n_batch", "lr", "train_epochs")] == [12, 3e-5, 2]
    assert settings["window_overlap"] == [None, 128][example]
    assert result["seed"] == seed and result["step"] >= 4 and "f1" in result
    assert "--learning_rate 3e-5 is --lr 3e-05" in said and "random weights" not in said
