"""Tokenizers as publishers save them, through `preprocess` and into a saved folder."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from models.config import BertConfig
from models.weights.folder import describe_model
from mrc.commands import main
from mrc_base.errors import UserError
from mrc_base.model_files import find_model
from tokenizations.tokenizer import Tokenizer

FAULTS = Path(__file__).with_name("faults")
CONFIG, PIPELINE = "tokenizer_config.json", "tokenizer.json"
HYDROLUX = {"content": "hydrolux", "normalized": True, "special": False}


def changed(tmp_path, model, files):
    """A copy in which each of `files` is deleted (None), replaced (text) or updated (an object)."""
    folder = Path(shutil.copytree(FAULTS / f"model_{model}", tmp_path / "model"))
    for name, content in files.items():
        path = folder / name
        if content is None:
            path.unlink()
        elif isinstance(content, str):
            path.write_bytes(content.encode())
        else:
            before = json.loads(path.read_bytes()) if path.exists() else {}
            path.write_bytes(json.dumps({**before, **content}).encode())
    return folder


def opened(folder, **options):
    return Tokenizer(find_model(str(folder), weights=False).tokenizer, **options)


def saved(tokenizer, folder):
    folder.mkdir()
    describe_model(folder, BertConfig(len(tokenizer.vocabulary)), tokenizer, {})
    return folder


def spelled(tokenizer, text):
    return " ".join(tokenizer.vocabulary[index] for index in tokenizer.encode([text]).ids)


def preprocess(folder, file, tmp_path):
    flags = ["--model", folder, "--train_file", FAULTS / f"{file}.jsonl", "--output_dir", tmp_path]
    flags += ["--scorer", "characters"]
    return main(["preprocess", "--task", "squad", "--dump_format", "jsonl", *map(str, flags)])


@pytest.mark.parametrize(
    "model, file, passage",
    [
        ("saved_by_transformers5", "german", "die brücke über dem fluss ist schön ."),
        ("keep_accents", "german", "die brücke über dem fluss ist schön ."),
        ("added_tokens", "added", "the pump uses hydrolux oil ."),
        ("korean_no_capitals", "korean", "다리 ##는 강 위 ##에 있다 ."),
    ],
)
def test_the_models_own_tokens_reach_the_dump(tmp_path, model, file, passage):
    folder = FAULTS / f"model_{model}"
    assert preprocess(folder, file, tmp_path) == 0
    window, vocabulary = (
        json.loads((tmp_path / "train.jsonl").read_bytes()),
        opened(folder).vocabulary,
    )
    assert " ".join(vocabulary[n] for n in window["input_ids"]).endswith(f"[SEP] {passage} [SEP]")
    assert json.loads((tmp_path / "report.json").read_bytes())["train"]["unknown_token_share"] == 0


@pytest.mark.parametrize(
    "model, file, cause",
    [
        ("japanese_class", "japanese", "BertJapaneseTokenizer with mecab"),
        ("old_sentence_transformers", "added", "0_Transformer?"),
    ],
)
def test_the_command_names_what_it_cannot_use(tmp_path, capsys, model, file, cause):
    assert preprocess(FAULTS / f"model_{model}", file, tmp_path) != 0
    assert cause in capsys.readouterr().err


SPELLINGS = [
    ("keep_accents", {}, "Brücke über", "brücke über"),
    ("keep_accents", {CONFIG: {"strip_accents": None}}, "über", "uber"),
    ("keep_accents", {CONFIG: {"do_lower_case": False, "strip_accents": True}}, "über", "uber"),
    ("keep_accents", {CONFIG: '{"do_lower_case": false}'}, "über", "über"),
    ("saved_by_transformers5", {}, "Brücke über", "brücke über"),
    ("saved_by_transformers5", {CONFIG: {"strip_accents": True}}, "über", "uber"),
    ("added_tokens", {}, "Hydrolux oil", "hydrolux oil"),
    ("added_tokens", {"added_tokens.json": '{"oil. the": 16}'}, "oil. the pump", "oil. the pump"),
    (
        "added_tokens",
        {"added_tokens.json": None, CONFIG: {"added_tokens_decoder": {"16": HYDROLUX}}},
        "Hydrolux oil",
        "hydrolux oil",
    ),
    (
        "added_tokens",
        {
            "added_tokens.json": '{"<E1>": 16}',
            "special_tokens_map.json": {"additional_special_tokens": ["<E1>"]},
        },
        "the<E1>oil",
        "the <E1> oil",
    ),
    ("korean_no_capitals", {}, "다리는", "다리 ##는"),
    (
        "japanese_class",
        {CONFIG: '{"do_lower_case": false, "tokenize_chinese_chars": false}'},
        "図書館 駅前",
        "図書館 駅前",
    ),
]
UNDECLARED = [
    ("saved_by_transformers5", {CONFIG: None}, "Brücke über", "brücke über"),
    ("korean_no_capitals", {CONFIG: None}, "다리는", "다리 ##는"),
]


@pytest.mark.parametrize("model, files, text, tokens", SPELLINGS + UNDECLARED)
def test_a_setting_is_honoured_and_outlives_its_files(tmp_path, model, files, text, tokens):
    folder = changed(tmp_path, model, files)
    tokenizer = opened(folder)
    shutil.rmtree(folder)
    assert spelled(tokenizer, text) == tokens
    assert spelled(opened(saved(tokenizer, tmp_path / "best")), text) == tokens


@pytest.mark.parametrize("model, files, text, tokens", SPELLINGS + UNDECLARED)
def test_transformers_reads_our_folder_alike(tmp_path, model, files, text, tokens):
    from transformers import AutoTokenizer

    source = changed(tmp_path, model, files)
    best = saved(opened(source), tmp_path / "best")
    for folder in [best, source] if (model, files, text, tokens) in SPELLINGS else [best]:
        theirs = AutoTokenizer.from_pretrained(folder)
        assert theirs.encode(text, add_special_tokens=False) == opened(source).ids_of(text)


NO_SPECIAL_TOKENS = {
    "type": "TemplateProcessing",
    "single": [{"Sequence": {"id": "A", "type_id": 0}}],
    "pair": [{"Sequence": {"id": name, "type_id": 0}} for name in "AB"],
    "special_tokens": {},
}


@pytest.mark.parametrize(
    "model, files, cause",
    [
        ("japanese_class", {CONFIG: '{"word_tokenizer_type": "sudachi"}'}, "with sudachi"),
        (
            "japanese_class",
            {CONFIG: None, "config.json": {"tokenizer_class": "BertJapaneseTokenizer"}},
            "is BertJapaneseTokenizer",
        ),
        ("keep_accents", {CONFIG: {"tokenizer_class": "PhobertTokenizer"}}, "PhobertTokenizer"),
        ("keep_accents", {CONFIG: {"do_basic_tokenize": False}}, "do_basic_tokenize"),
        ("keep_accents", {CONFIG: {"strip_accents": "no"}}, "strip_accents must be true or false"),
        ("keep_accents", {"vocab.txt": None, "vocab.json": "{}", CONFIG: None}, "merges.txt"),
        ("added_tokens", {"added_tokens.json": '{"hydrolux": 20}'}, "'hydrolux' is said to have"),
        ("added_tokens", {"added_tokens.json": "[]"}, "added_tokens.json: expected a JSON object"),
        ("saved_by_transformers5", {CONFIG: {"tokenizer_class": "RoFormerTokenizerFast"}}, "RoFo"),
        ("saved_by_transformers5", {PIPELINE: '{"version": "1.'}, "tokenizer.json: not valid JSON"),
        ("saved_by_transformers5", {PIPELINE: "{}"}, "tokenizer.json: tokenizers .* cannot make"),
        ("saved_by_transformers5", {PIPELINE: {"pre_tokenizer": {"type": "New"}}}, "newer release"),
        (
            "saved_by_transformers5",
            {PIPELINE: {"post_processor": NO_SPECIAL_TOKENS}},
            "lays out the pair",
        ),
    ],
)
def test_what_cannot_be_reproduced_is_refused_by_name(tmp_path, model, files, cause):
    with pytest.raises(UserError, match=cause):
        opened(changed(tmp_path, model, files))


def test_a_stored_length_limit_cuts_and_pads_nothing(tmp_path):
    limit = {"direction": "Right", "max_length": 3, "strategy": "LongestFirst", "stride": 0}
    folder = changed(tmp_path, "saved_by_transformers5", {PIPELINE: {"truncation": limit}})
    assert spelled(opened(folder), "die brücke ist schön .") == "die brücke ist schön ."


def test_a_token_listed_twice_keeps_both_its_places(tmp_path):
    tokens = ["[UNK]", "[CLS]", "[SEP]", "a", "a", "b", "b", "c"]
    tokenizer = opened(changed(tmp_path, "keep_accents", {"vocab.txt": "\n".join(tokens)}))
    assert (tokenizer.vocabulary, tokenizer.ids_of("a b c")) == (tokens, [4, 6, 7])


def test_only_a_setting_that_changes_ids_changes_a_runs_identity(tmp_path):
    plain = opened(changed(tmp_path, "keep_accents", {CONFIG: {"strip_accents": None}}))
    vocabulary = (FAULTS / "model_keep_accents/vocab.txt").read_bytes()
    assert plain.identity == hashlib.sha256(vocabulary).hexdigest()
    assert plain.saved_files == {"vocab.txt": vocabulary}
    keeping = opened(FAULTS / "model_keep_accents")
    assert keeping.identity != plain.identity
    assert keeping.fingerprint != plain.fingerprint


@pytest.mark.parametrize("edit", ["none", "replaced", "appended", "cut"])
def test_a_vocab_txt_that_is_passed_over_is_named_if_it_differs(tmp_path, caplog, edit):
    tokens = opened(FAULTS / "model_saved_by_transformers5").vocabulary
    listed, line = {
        "none": (tokens, None),
        "replaced": ([*tokens[:6], "hydrolux", *tokens[7:]], 7),
        "appended": ([*tokens, "hydrolux"], len(tokens) + 1),
        "cut": (tokens[:-1], len(tokens)),
    }[edit]
    folder = changed(tmp_path, "saved_by_transformers5", {"vocab.txt": "\n".join(listed)})
    assert opened(folder).vocabulary == tokens
    assert ("disagrees" in caplog.text) == bool(line)
    if line:
        assert f"line {line}. tokenizer.json is used. To use vocab.txt, move" in caplog.text
        (folder / PIPELINE).unlink()
        (folder / CONFIG).unlink()
        assert opened(folder).vocabulary == listed
