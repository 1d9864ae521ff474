"""Training: seconds an epoch, tokens a second, peak memory, useful arithmetic, and two ranks."""

from __future__ import annotations

from typing import Any, Iterator

from benchmarks.bench import BASE, CHINESE, SMALL, Bench, Row
from benchmarks.turns import Contender, Standing, by_turns

SQUAD = {"task": "squad", "length": 384, "batch": 32, "micro_batch": 8}
DRCD = {"task": "drcd", "length": 512, "batch": 16, "micro_batch": 4}
CMRC = {**DRCD, "task": "cmrc2018"}
OUR_OVERLAP, PEERS_OVERLAP = 96, 128  # the second is that of its own example, run_qa.py
_FILES = {
    "squad": "squad1/train_part.json",
    "drcd": "drcd/train_part.json",
    "cmrc2018": "cmrc2018/cmrc2018_train.json",
}


def epoch(name: str, shape: dict[str, Any], aim: float, bench: Bench) -> Iterator[Row]:
    work = work_of(bench, CHINESE, 2, shape, steps=1)
    peers = _peers(bench, {**work, "overlap": PEERS_OVERLAP}, small=False)
    standings = by_turns({"ours": _ours(work, window_overlap=OUR_OVERLAP), **peers}, bench.rounds)
    seconds = {who: 1 / each.rates["epochs"] for who, each in standings.items()}
    ours, fastest = seconds.pop("ours"), min(peers, key=seconds.__getitem__)
    label, theirs = f"An epoch of {name}, 2 layers of BERT-base: seconds", seconds[fastest]
    yield Row(label, f"{ours:,.0f}", f"{theirs:,.0f} {fastest}", theirs / ours, "×", aim)


def small_model(bench: Bench) -> Iterator[Row]:
    work = work_of(bench, SMALL, 2, SQUAD, steps=10)
    yield from _rows("SQuAD, two-layer BERT", _race(bench, work, 1, small=True), 1.4, 1)


def base_width(bench: Bench) -> Iterator[Row]:
    products = {"threads": bench.threads, "precision": bench.precision}
    standings = _race(
        bench,
        work_of(bench, BASE, 4, SQUAD, steps=1),
        frozen_layers=2,
        small=False,
        our_products=Contender("benchmarks.ours:multiply", products),
        their_products=Contender("benchmarks.peer:multiply", products),
    )
    yield from _rows("SQuAD, 4 layers of BERT-base", standings, 1.3, 1.1)
    useful = standings["ours"].rates["flop"] / 1e9
    dense = max(standings[f"{whose}_products"].rates["flop"] for whose in ("our", "their")) / 1e9
    against = f"{dense:.0f} in dense products"
    yield Row("Useful GFLOP/s there", f"{useful:.0f}", against, 100 * useful / dense, "%", 78)


def two_ranks(bench: Bench) -> Iterator[Row]:
    work = {**work_of(bench, BASE, 4, SQUAD, steps=1), "threads": 1}
    contenders = {str(ranks): Contender("benchmarks.ours:train", work, ranks) for ranks in (1, 2)}
    one, two = (each.rates["tokens"] for each in by_turns(contenders, bench.rounds).values())
    label = "2 ranks of one core, SQuAD, 4 layers of BERT-base: tokens/s"
    yield Row(label, f"{two:,.0f}", f"{one:,.0f} on 1 rank", two / one, "×", 1.75)


def wide_peers(bench: Bench) -> Iterator[dict[str, Contender]]:
    """Yield the peers of DRCD's epoch, and then those of base width."""
    drcd = {**work_of(bench, CHINESE, 2, DRCD, steps=1), "overlap": PEERS_OVERLAP}
    for work in (drcd, work_of(bench, BASE, 4, SQUAD, steps=1)):
        yield _peers(bench, work, small=False)


def work_of(
    bench: Bench, name: str, layers: int, shape: dict[str, Any], steps: int
) -> dict[str, Any]:
    return {
        **shape,
        "model": bench.model(name, layers),
        "file": bench.questions(_FILES[shape["task"]]),
        "steps": steps,
        "threads": bench.threads,
        "precision": bench.precision,
    }


def _ours(work: dict[str, Any], **settings: object) -> Contender:
    return Contender("benchmarks.ours:train", {**work, **settings})


def _peers(bench: Bench, work: dict[str, Any], small: bool) -> dict[str, Contender]:
    """On a CPU, only a `small` model is faster in whole batches than in micro-batches."""

    def peer(grouped: bool, micro_batch: int, compiled: bool = False) -> Contender:
        own = {"grouped": grouped, "micro_batch": micro_batch, "compiled": compiled}
        return Contender("benchmarks.peer:train", {**work, **own, "rounds": bench.rounds})

    sizes = {"grouped, in micro-batches": work["micro_batch"]}
    if small or bench.every_peer:
        sizes["grouped"] = work["batch"]
    return {
        **{name: peer(True, size) for name, size in sizes.items()},
        **{f"{name}, compiled": peer(True, size, compiled=True) for name, size in sizes.items()},
        **({"padded": peer(False, work["micro_batch"])} if small else {}),
    }


def _race(
    bench: Bench, work: dict[str, Any], frozen_layers: int, small: bool, **others: Contender
) -> dict[str, Standing]:
    ours = {"ours": _ours(work), "frozen": _ours(work, freeze_layers=frozen_layers)}
    return by_turns({**ours, **_peers(bench, work, small), **others}, bench.rounds)


def _rows(
    work: str, standings: dict[str, Standing], target: float, memory_target: float
) -> Iterator[Row]:
    peers = {
        name: each for name, each in standings.items() if name.startswith(("grouped", "padded"))
    }
    ours = standings["ours"].rates["tokens"]
    fastest = max(peers, key=lambda name: peers[name].rates["tokens"])
    for name, goal in [*[("padded", 2.4)] * ("padded" in peers), (fastest, target)]:
        theirs = peers[name].rates["tokens"]
        against = f"{theirs:,.0f} {name}"
        yield Row(f"Training, {work}: tokens/s", f"{ours:,.0f}", against, ours / theirs, "×", goal)
    frozen, label = standings["frozen"].rates["tokens"], "The same, with half the layers frozen"
    yield Row(label, f"{frozen:,.0f}", f"{ours:,.0f} with none", frozen / ours, "×", 1)
    leanest = min(peers, key=lambda name: peers[name].peak_megabytes)
    ours, theirs = standings["ours"].peak_megabytes, peers[leanest].peak_megabytes
    against = f"{theirs:,.0f} {leanest}"
    yield Row(
        "Peak MB there", f"{ours:,.0f}", against, ours / theirs, "×", memory_target, at_most=True
    )
