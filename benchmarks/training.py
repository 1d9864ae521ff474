"""Training: real tokens a second, peak memory, useful arithmetic, and two ranks against one."""

from __future__ import annotations

from typing import Any, Iterator

from benchmarks.bench import BASE, CHINESE, SMALL, Bench, Row
from benchmarks.turns import Contender, Standing, by_turns

SQUAD = {"task": "squad", "length": 384, "batch": 32, "micro_batch": 8}
DRCD = {"task": "drcd", "length": 512, "batch": 16, "micro_batch": 4}


def small_model(bench: Bench) -> Iterator[Row]:
    work = _work(bench, SMALL, 2, SQUAD, steps=10)
    yield from _rows("SQuAD, two-layer BERT", _race(bench, work), 1.15)


def base_width(bench: Bench) -> Iterator[Row]:
    products = {"threads": bench.threads, "precision": bench.precision}
    standings = _race(
        bench,
        _work(bench, BASE, 4, SQUAD, steps=1),
        our_products=Contender("benchmarks.ours:multiply", products),
        their_products=Contender("benchmarks.peer:multiply", products),
    )
    yield from _rows("SQuAD, 4 layers of BERT-base", standings, 1.15)
    useful = standings["ours"].rates["flop"] / 1e9
    dense = max(standings[f"{whose}_products"].rates["flop"] for whose in ("our", "their")) / 1e9
    against = f"{dense:.0f} in dense products"
    yield Row("Useful GFLOP/s there", f"{useful:.0f}", against, 100 * useful / dense, "%", 85)


def long_windows(bench: Bench) -> Iterator[Row]:
    work = _work(bench, CHINESE, 4, DRCD, steps=1)
    yield from _rows("DRCD, 4 layers of BERT-base", _race(bench, work, padded=False), 1.1)


def two_ranks(bench: Bench) -> Iterator[Row]:
    work = {**_work(bench, BASE, 4, SQUAD, steps=1), "threads": 1}
    contenders = {str(ranks): Contender("benchmarks.ours:train", work, ranks) for ranks in (1, 2)}
    one, two = (each.rates["tokens"] for each in by_turns(contenders, bench.rounds).values())
    label = "2 ranks of one core, SQuAD, 4 layers of BERT-base: tokens/s"
    yield Row(label, f"{two:,.0f}", f"{one:,.0f} on 1 rank", two / one, "×", 1.8)


def _work(
    bench: Bench, name: str, layers: int, shape: dict[str, Any], steps: int
) -> dict[str, Any]:
    file = "drcd/train_part.json" if shape is DRCD else "squad1/train_part.json"
    return {
        **shape,
        "model": bench.model(name, layers),
        "file": bench.questions(file),
        "steps": steps,
        "threads": bench.threads,
        "precision": bench.precision,
    }


def _race(
    bench: Bench, work: dict[str, Any], padded: bool = True, **others: Contender
) -> dict[str, Standing]:
    def peer(grouped: bool, micro_batch: int) -> Contender:
        own = {"grouped": grouped, "micro_batch": micro_batch, "rounds": bench.rounds}
        return Contender("benchmarks.peer:train", {**work, **own})

    contenders = {
        "ours": Contender("benchmarks.ours:train", work),
        "grouped": peer(True, work["batch"]),
        "grouped, in micro-batches": peer(True, work["micro_batch"]),
        **({"padded": peer(False, work["micro_batch"])} if padded else {}),
    }
    return by_turns({**contenders, **others}, bench.rounds)


def _rows(work: str, standings: dict[str, Standing], target: float) -> Iterator[Row]:
    peers = {
        name: each for name, each in standings.items() if name.startswith(("grouped", "padded"))
    }
    ours = standings["ours"].rates["tokens"]
    fastest = max(peers, key=lambda name: peers[name].rates["tokens"])
    for name, goal in [("padded", 2.4), (fastest, target)]:
        if name in peers:
            theirs = peers[name].rates["tokens"]
            against = f"{theirs:,.0f} {name}"
            yield Row(
                f"Training, {work}: tokens/s", f"{ours:,.0f}", against, ours / theirs, "×", goal
            )
    leanest = min(peers, key=lambda name: peers[name].peak_megabytes)
    ours, theirs = standings["ours"].peak_megabytes, peers[leanest].peak_megabytes
    against = f"{theirs:,.0f} {leanest}"
    yield Row("Peak MB there", f"{ours:,.0f}", against, ours / theirs, "×", 1, at_most=True)
