"""Building blocks for the tables from the graph's tensor names to transformers'."""

from __future__ import annotations

LAYER = "bert/encoder/layer_#"
POOLER, TRANSFORM = "bert/pooler/dense", "cls/predictions/transform"
PROJECTION = "bert/encoder/embedding_hidden_mapping_in"
MASKED_BIAS = "cls/predictions/output_bias"
CRF_TRANSITIONS = "crf/transitions"

_BERT_MODULES = {
    "attention/self/query": "attention.self.query",
    "attention/self/key": "attention.self.key",
    "attention/self/value": "attention.self.value",
    "attention/output/dense": "attention.output.dense",
    "attention/output/LayerNorm": "attention.output.LayerNorm",
    "intermediate/dense": "intermediate.dense",
    "output/dense": "output.dense",
    "output/LayerNorm": "output.LayerNorm",
}


def module(scope: str, theirs: str) -> dict[str, str]:
    """Name the tensors of a dense layer or a LayerNorm."""
    weight, bias = ("gamma", "beta") if scope.endswith("LayerNorm") else ("kernel", "bias")
    return {f"{scope}/{weight}": f"{theirs}.weight", f"{scope}/{bias}": f"{theirs}.bias"}


def embeddings(prefix: str) -> dict[str, str]:
    tables = [f"{kind}_embeddings" for kind in ("word", "position", "token_type", "task_type")]
    return {
        **{f"bert/embeddings/{name}": f"{prefix}.embeddings.{name}.weight" for name in tables},
        **module("bert/embeddings/LayerNorm", f"{prefix}.embeddings.LayerNorm"),
    }


def layers(block: str, modules: dict[str, str]) -> dict[str, str]:
    """Name a layer's tensors. `modules` has those that BERT lacks or names differently."""
    return {
        ours: theirs
        for scope, name in {**_BERT_MODULES, **modules}.items()
        for ours, theirs in module(f"{LAYER}/{scope}", f"{block}.{name}").items()
    }


def like_bert(prefix: str) -> dict[str, str]:
    """Name the tensors of a BERT-like encoder, and of the heads that all families share."""
    return {**embeddings(prefix), **layers(f"{prefix}.encoder.layer.#", {}), **TASK_HEADS}


def linear(scope: str, theirs: str) -> dict[str, str]:
    """Name the tensors of a head's output layer."""
    return {f"{scope}output_weights": f"{theirs}.weight", f"{scope}output_bias": f"{theirs}.bias"}


def masked_head(dense: str, norm: str, bias: str) -> dict[str, str]:
    return {
        **module(f"{TRANSFORM}/dense", dense),
        **module(f"{TRANSFORM}/LayerNorm", norm),
        MASKED_BIAS: bias,
    }


TASK_HEADS = {
    **linear("cls/squad/", "qa_outputs"),
    **linear("cls/yes_no/", "yes_no"),
    **linear("", "classifier"),
    CRF_TRANSITIONS: "crf.transitions",
}
BERT_MASKED_HEAD = masked_head(
    "cls.predictions.transform.dense", "cls.predictions.transform.LayerNorm", "cls.predictions.bias"
)
NEXT_SENTENCE_HEAD = linear("cls/seq_relationship/", "cls.seq_relationship")
