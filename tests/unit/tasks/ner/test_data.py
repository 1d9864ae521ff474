"""NER's flags for columns, its limit, and a dev file that cannot be scored."""

import json

import pytest

from mrc.commands import main
from mrc.registry import load_task
from mrc.settings import Settings
from mrc.tasks.splits import source_of
from mrc_base.errors import UserError
from preprocess.files import limits
from tokenizations.tokenizer import Tokenizer


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\n")
    (tmp_path / "train").write_text("a B-ORG B-firm\na O O\n")
    return tmp_path


def report(folder, *flags):
    paths = {
        "vocab_file": "vocab.txt",
        "train_file": "train",
        "output_dir": "out",
        "cache_dir": "c",
    }
    named = [f"--{flag}={folder / name}" for flag, name in paths.items()]
    assert main(["preprocess", "--task", "ner", *named, *map(str, flags)]) == 0
    return json.loads((folder / "out/report.json").read_bytes())


def test_another_column_is_not_taken_from_the_cache(folder):
    assert report(folder)["train"]["types"] == {"ORG": 1}
    assert report(folder, "--label_column", 3)["train"]["types"] == {"firm": 1}


@pytest.mark.parametrize(
    ("dev", "warning"), [("a a a\n", "found no labels"), ("a O\n", "no sentence has an entity")]
)
def test_a_dev_file_with_nothing_to_find_is_warned_of(folder, capsys, dev, warning):
    (folder / "dev").write_text(dev)
    report(folder, "--dev_file", folder / "dev")
    assert warning in capsys.readouterr().err


def test_a_crf_over_too_many_types_is_refused(folder):
    (folder / "train").write_text("".join(f"a B-{n}\n" for n in range(limits.MAX_CRF_TYPES + 1)))
    task, files = load_task("ner"), [str(folder / "train")]
    settings = Settings(task="ner", crf=True, train_file=files, cache_dir=str(folder / "c"))
    tokenizer = Tokenizer(folder / "vocab.txt", do_lower_case=True)
    with pytest.raises(UserError, match="201 types of entity, and the limit is 200"):
        task.for_training(
            task.load(source_of(files, settings, "train"), tokenizer, settings, "train"),
            settings,
        )
