"""A tiny job for every task, on made-up data of uneven lengths and with labels to repair."""

import json
import random

WORDS = [
    *("ada", "london", "paris", "wrote", "left", "the", "a", "river", "bridge", "in", "1843"),
    *("Ada", "bridges", "rivers", "Café", "zzz", "state-run"),
]
CHARACTERS = "臺灣國學書車東門山水人大小年月，"
SIMPLIFIED = "台湾国学书车东门"
VOCABULARY = [
    *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "?", "-", "。", "##s", "cafe", "state"),
    *("run", *WORDS[:11], *CHARACTERS, *SIMPLIFIED),
]

# The task, the name of its data, and its own flags.
JOBS = {
    "drcd": ("drcd", "chinese.json", ()),
    "cmrc2018": ("cmrc2018", "chinese.json", ("--optimizer", "lamb")),
    "squad": ("squad", "english.json", ("--optimizer", "momentum")),
    "squad2": ("squad2", "unanswerable.json", ("--num_layers", 2)),
    "classify": ("classify", "pairs.jsonl", ("--bias_correction",)),
    "ner": ("ner", "tags.conll", ()),
    "ner_crf": ("ner", "tags.conll", ("--crf",)),
    "pretrain": ("pretrain", "text.txt", ()),
}
WINDOW = ("--max_seq_length", 32, "--doc_stride", 12, "--max_query_length", 6)
STEPS = 8


def data_flags(job, data):
    task, name, _ = JOBS[job]
    files = ("--train_file", data / f"train_{name}", "--dev_file", data / f"dev_{name}")
    return ["--task", task, *files]


def model_flags(data):
    return ["--bert_config_file", data / "config.json", "--vocab_file", data / "vocab.txt"]


def training_flags(job, data):
    """Dropout stays at its default. The steps cross evaluations and an epoch's end."""
    return [
        *(*data_flags(job, data), *model_flags(data), *WINDOW, "--num_layers", 1),
        *("--seed", 1, "--lr", 3e-3, "--n_batch", 8, "--micro_batch", 4, "--max_steps", STEPS),
        *("--precision", "float32", "--log_interval", 1, "--threads", 1),
        *("--bias_correction", "false", *JOBS[job][2]),
    ]


def write_data(folder):
    config = {
        "vocab_size": len(VOCABULARY),
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 32,
        "initializer_range": 0.3,  # logits far apart, so that rounding cannot reorder answers
    }
    files = {"config.json": json.dumps(config), "vocab.txt": "\n".join(VOCABULARY) + "\n"}
    for seed, split in enumerate(("train", "dev")):
        draw = random.Random(seed)
        files[f"{split}_chinese.json"] = _questions(draw, CHARACTERS, "")
        files[f"{split}_english.json"] = _questions(draw, WORDS, " ")
        files[f"{split}_unanswerable.json"] = _questions(draw, WORDS, " ", unanswerable=True)
        files[f"{split}_pairs.jsonl"] = _pairs(draw)
        files[f"{split}_tags.conll"] = _tagged(draw)
        files[f"{split}_text.txt"] = _documents(draw)
    files["blanks.txt"] = "Ada [MASK] the bridges.\n" + "the river [MASK] in Paris. " * 9 + "\n"
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def _words(draw, most, words=WORDS):
    return draw.choices(words, k=draw.randint(3, most))


def _questions(draw, words, space, unanswerable=False):
    paragraphs = []
    for passage, length in enumerate((5, 14, 27, 40, 62)):
        pieces, questions = draw.choices(words, k=length), []
        for number in range(3 * passage, 3 * passage + 3):
            first = draw.randrange(length - 2)
            text = space.join(pieces[first : first + draw.randint(1, 6)])
            start = sum(len(piece + space) for piece in pieces[:first])
            answer = {"text": "absent" if number == 7 else text, "answer_start": start}
            answer["answer_start"] += number == 4  # an offset to repair
            asked = {"id": f"q{number}", "question": space.join(_words(draw, 8, words)) + "?"}
            none = unanswerable and number % 3 == 2
            questions.append({**asked, "answers": [] if none else [answer], "is_impossible": none})
        paragraphs.append({"context": space.join(pieces), "qas": questions})
    return json.dumps({"data": [{"title": "Made up", "paragraphs": paragraphs}]})


def _pairs(draw):
    rows = (
        {
            "sentence1": " ".join(_words(draw, 24)),
            "sentence2": " ".join(_words(draw, 12)),
            "label": draw.choice(["yes", "no", "也許"]),
        }
        for _ in range(35)
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


def _tagged(draw):
    tags = {"ada": "B-PER", "Ada": "B-PER", "london": "B-LOC", "paris": "B-LOC", "bridge": "I-LOC"}
    sentences = (_words(draw, 45) for _ in range(20))
    return "\n".join("".join(f"{w} {tags.get(w, 'O')}\n" for w in words) for words in sentences)


def _documents(draw):
    def sentence():
        return " ".join(_words(draw, draw.choice([6, 12, 40]))).capitalize() + "."

    return "\n\n".join(" ".join(sentence() for _ in range(count)) for count in range(1, 10)) + "\n"
