"""Answering: from a file of questions to a file of answers, with the model already loaded."""

from __future__ import annotations

from typing import Iterator, Mapping, Sequence

from benchmarks.bench import BASE, CHINESE, SMALL, Bench, Row, exported
from benchmarks.turns import Contender, by_turns

DISTILBERT = "distilbert/distilbert-base-cased-distilled-squad"

# The model, its layers, the questions, and each engine of the peer with its fastest batch sizes.
_PREDICTIONS = {
    "two-layer BERT": (SMALL, 2, 2000, {"eager": [32], "compiled": [32], "onnxruntime": [8]}),
    "4 layers of BERT-base": (BASE, 4, 100, {"eager": [8], "compiled": [8], "onnxruntime": [1, 8]}),
}
_EVERY_SIZE = (1, 8, 32)
_EXPORT = "our export"


def prediction(bench: Bench) -> Iterator[Row]:
    for label, contenders in prediction_contenders(bench):
        rates = _rates(bench, contenders)
        ours, export = rates.pop("ours"), rates.pop(_EXPORT, None)
        yield _row(f"Prediction, {label}: questions/s", ours, rates, 1.3)
        if export:
            theirs = {name: rate for name, rate in rates.items() if "onnxruntime" in name}
            yield _row("The same, through our ONNX export", export, theirs, 1)


def prediction_contenders(bench: Bench) -> Iterator[tuple[str, dict[str, Contender]]]:
    """onnxruntime cannot be held to AVX2, so in that case neither side uses it."""
    for label, (name, layers, count, fastest) in _PREDICTIONS.items():
        work = {**_work(bench, count, bench.precision), "model": bench.model(name, layers)}
        contenders = {"ours": Contender("benchmarks.ours:predict", work)}
        for engine, sizes in fastest.items():
            if engine != "onnxruntime" or not bench.avx2_only:
                contenders.update(_peers(work, engine, _EVERY_SIZE if bench.every_peer else sizes))
        if not bench.avx2_only:
            contenders[_EXPORT] = Contender("benchmarks.ours:predict_exported", work)
        yield label, contenders


def int8(bench: Bench) -> Iterator[Row]:
    export = exported(DISTILBERT, str(bench.scratch / "int8"), "--quantize", "int8")
    ours, peers = against_transformers(bench, {"ours": export}, DISTILBERT, 64, "float32")
    yield _row("Prediction, DistilBERT, int8 against float32: questions/s", ours["ours"], peers, 2)


def decoding(bench: Bench) -> Iterator[Row]:
    work = {
        "model": bench.model(CHINESE, 1),
        "files": [str(bench.data / "drcd" / name) for name in ("train_part.json", "dev_part.json")],
        "threads": bench.threads,
    }
    contenders = {name: Contender(f"benchmarks.ours:{name}", work) for name in ("decode", "logits")}
    seconds = [1 / each.rates["share"] for each in by_turns(contenders, bench.rounds).values()]
    label, against = "Decoding and scoring DRCD's 3,524 questions", f"{seconds[1]:.0f} s for logits"
    yield Row(label, f"{seconds[0]:.2f} s", against, 100 * seconds[0] / seconds[1], "%", 2, True)


def against_transformers(
    bench: Bench, our_models: Mapping[str, str], model: str, count: int, precision: str
) -> tuple[dict[str, float], dict[str, float]]:
    """Return the rates of models that we made smaller, and of their source in transformers."""
    work = _work(bench, count, precision)
    ours = {
        name: Contender("benchmarks.ours:predict", {**work, "model": folder})
        for name, folder in our_models.items()
    }
    rates = _rates(bench, {**ours, **_peers({**work, "model": model}, "eager", [8, 32])})
    return {name: rates.pop(name) for name in ours}, rates


def _work(bench: Bench, count: int, precision: str) -> dict[str, object]:
    return {
        "file": bench.questions("squad1/dev-v1.1.json", count),
        "output": str(bench.scratch / "predictions.json"),
        "threads": bench.threads,
        "precision": precision,
    }


def _peers(work: Mapping[str, object], engine: str, sizes: Sequence[int]) -> dict[str, Contender]:
    return {
        f"{engine}, in batches of {size}": Contender(
            "benchmarks.peer:predict", {**work, "engine": engine, "batch": size}
        )
        for size in sizes
    }


def _rates(bench: Bench, contenders: Mapping[str, Contender]) -> dict[str, float]:
    return {name: s.rates["questions"] for name, s in by_turns(contenders, bench.rounds).items()}


def _row(label: str, ours: float, peers: Mapping[str, float], target: float) -> Row:
    fastest = max(peers, key=peers.__getitem__)
    against = f"{peers[fastest]:,.1f} {fastest}"
    return Row(label, f"{ours:,.1f}", against, ours / peers[fastest], "×", target)
