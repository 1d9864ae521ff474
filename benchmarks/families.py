"""Training each family at base width, against transformers with batches grouped by length."""

from __future__ import annotations

from typing import Iterator, Mapping

from benchmarks.bench import SMALL, Bench, Row
from benchmarks.turns import Contender, by_turns

_BASE_WIDTH = {"hidden_size": 768, "num_attention_heads": 12, "num_hidden_layers": 2}
_WIDE = {"intermediate_size": 3072}
_DEBERTA_V3 = {
    "relative_attention": True,
    "position_buckets": 256,
    "pos_att_type": "p2c|c2p",
    "norm_rel_ebd": "layer_norm",
    "share_att_key": True,
    "position_biased_input": False,
}
# The model_type, its published dropout, and how its base size differs from transformers' defaults.
FAMILIES: dict[str, tuple[str, float, Mapping[str, object]]] = {
    "DistilBERT": ("distilbert", 0.1, {}),
    "RoBERTa": ("roberta", 0.1, {}),
    "ELECTRA": ("electra", 0.1, {**_WIDE, "embedding_size": 768}),
    "ERNIE": ("ernie", 0.1, {"use_task_id": True}),
    "ALBERT": ("albert", 0.0, _WIDE),
    "DeBERTa-v3": ("deberta-v2", 0.1, {**_WIDE, **_DEBERTA_V3}),
    "ModernBERT": ("modernbert", 0.0, {"num_hidden_layers": 3}),  # one global, two local
}


def each_family(bench: Bench) -> Iterator[Row]:
    from benchmarks.peer import save_random

    work = {
        **{"task": "squad", "length": 384, "batch": 16, "micro_batch": 8, "steps": 1},
        "file": bench.questions("squad1/train_part.json", 1000),
        "threads": bench.threads,
        "precision": bench.precision,
    }
    for name, (model_type, dropout, own) in FAMILIES.items():
        folder, config = bench.scratch / name, {**_BASE_WIDTH, **own}
        save_random(model_type, config, SMALL, folder)
        both = {**work, "model": str(folder)}
        contenders = {
            "ours": Contender("benchmarks.ours:train", {**both, "dropout": dropout}),
            "theirs": Contender(
                "benchmarks.peer:train", {**both, "grouped": True, "rounds": bench.rounds}
            ),
        }
        ours, theirs = (s.rates["tokens"] for s in by_turns(contenders, bench.rounds).values())
        label = f"Training, SQuAD, {config['num_hidden_layers']} layers of {name}: tokens/s"
        against = f"{theirs:,.0f} grouped, in micro-batches"
        yield Row(label, f"{ours:,.0f}", against, ours / theirs, "×", 1)
