"""Time run-mrc's exported step and prediction through JAX's XLA, beside transformers.

`python -m benchmarks.gpu --export FOLDER` copies this script into that folder, as run.py. It needs
NumPy, JAX, PyTorch and transformers, and neither TensorFlow, run-mrc nor the network.
"""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
import statistics
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Dict, Iterator, Mapping, Sequence

import numpy as np

if TYPE_CHECKING:
    import jax
    import torch

# Each turn yields how much it did. An empty result is no turn, and restarts the clock.
Work = Iterator[Dict[str, float]]

TRAINING, PREDICTION, OURS = "training", "prediction", "ours"
WINDOWS = "windows.npz"
AIM = 1.3
CAVEAT = (
    "This times run-mrc's compiled step alone, through JAX's XLA: without the session, the input "
    "or Horovod. Both sides have random weights, and their batches are already on the device."
)
_ALIGNMENT = 8  # tensor cores want lengths that are multiples of this
_LARGE_BATCH = 128  # the peer predicts in batches of this size too


def read_manifest(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / "manifest.json").read_text("utf-8")))


# Our side.


class Exported:
    """The exported programs of one kind of work, with their batches on the device.

    A program takes a batch's arrays and then the state. It returns its outputs and, in training,
    the new state, which takes the old one's memory.
    """

    def __init__(
        self, folder: Path, work: str, values: Mapping[str, np.ndarray] | None = None
    ) -> None:
        """Load the programs. The state starts from `values`, or else at random."""
        import jax

        jax.config.update("jax_enable_x64", True)  # the step counter is an int64
        own, random = read_manifest(folder)[work], np.random.default_rng(0)
        self._updates, self._outputs = work == TRAINING, own["outputs"]
        self.state = {
            name: jax.device_put(values[name] if values else _drawn(random, **variable))
            for name, variable in own["state"].items()
        }
        programs = {
            file: self._program((folder / file).read_text("utf-8"), **signature)
            for file, signature in own["programs"].items()
        }
        with np.load(folder / f"{work}_feeds.npz") as feeds:
            self._runs = [
                (programs[file], jax.device_put([feeds[f"{n}/{name}"] for name in own["inputs"]]))
                for n, file in enumerate(own["runs"])
            ]

    def turn(self) -> list[dict[str, np.ndarray]]:
        """Run every batch, and return the outputs of each."""
        import jax

        state, outputs = list(self.state.values()), []
        for program, batch in self._runs:
            results = program(batch, state)
            outputs.append(dict(zip(self._outputs, results)))
            state = results[len(self._outputs) :] if self._updates else state
        self.state = dict(zip(self.state, jax.block_until_ready(state)))
        return list(jax.device_get(outputs))

    def _program(
        self, text: str, arguments: Sequence[Sequence[Any]], results: Sequence[Sequence[Any]]
    ) -> Callable[[list[jax.Array], list[jax.Array]], list[jax.Array]]:
        """JAX cannot import StableHLO, so put it in the place of an export with its signature."""
        import jax
        from jax import export
        from jax.extend import mlir
        from jaxlib.mlir.dialects.stablehlo import get_current_version

        if not hasattr(mlir, "serialize_portable_artifact"):  # JAX 0.6, the last for Python 3.10
            from jaxlib._jax import mlir

        blank = jax.jit(lambda *_: [jax.numpy.zeros(*each) for each in results], keep_unused=True)
        exported = dataclasses.replace(
            export.export(blank)(*(jax.ShapeDtypeStruct(*each) for each in arguments)),
            mlir_module_serialized=mlir.serialize_portable_artifact(text, get_current_version()),
        )
        # After these, TensorFlow lists the variables that changed once more.
        count = len(self._outputs) + len(self.state) * self._updates
        return jax.jit(
            lambda batch, state: exported.call(*batch, *state)[:count],
            donate_argnums=[1] if self._updates else [],
        )


def _drawn(
    random: np.random.Generator, shape: Sequence[int], dtype: str, mean: float, deviation: float
) -> np.ndarray:
    return np.asarray(mean + deviation * random.standard_normal(shape, np.float32), dtype)


def ours(folder: Path, work: str) -> Work:
    exported, windows = Exported(folder, work), read_manifest(folder)["windows"]
    while True:
        outputs = exported.turn()
        if not all(np.isfinite(array).all() for each in outputs for array in each.values()):
            raise SystemExit(f"our {work} gave NaN or infinity, so its time would mean nothing")
        yield {"windows": windows}


# The peer's side.


def peers(folder: Path, work: str, compile_mode: str | None) -> dict[str, dict[str, Any]]:
    """Return the arguments of `peer` for each way to run it. Only a `compile_mode` compiles."""
    manifest = read_manifest(folder)
    sizes = {manifest["batch"], *([_LARGE_BATCH] if work == PREDICTION else [])}
    modes = {"eager": None, **({"torch.compile": compile_mode} if compile_mode else {})}
    common = {"folder": folder, "work": work}
    return {
        f"{name}, in batches of {size}": {**common, "size": size, "compile_mode": mode}
        for name, mode in modes.items()
        for size in sorted(sizes)
    }


def peer(folder: Path, work: str, size: int, compile_mode: str | None) -> Work:
    """Run transformers on our windows, sorted by length as its sampler sorts each 50 batches."""
    import torch
    from transformers import AutoConfig, AutoModelForQuestionAnswering

    device, precision = _torch_device(), read_manifest(folder)["precision"]
    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = True  # as XLA does unasked
    config, dtype = AutoConfig.from_pretrained(folder), getattr(torch, precision)
    network = AutoModelForQuestionAnswering.from_config(config, attn_implementation="sdpa")
    network.to(device, torch.float32 if work == TRAINING else dtype).train(work == TRAINING)
    forward = torch.compile(network, dynamic=True, mode=compile_mode) if compile_mode else network
    optimizer = torch.optim.AdamW(network.parameters(), 3e-5, eps=1e-6, fused=True)
    batches = _grouped_batches(folder / WINDOWS, size, labelled=work == TRAINING)
    amounts = {"windows": float(sum(len(batch["input_ids"]) for batch in batches))}

    def train() -> dict[str, float]:
        for batch in batches:
            with torch.autocast(device, dtype, enabled=precision != "float32"):
                loss = forward(**batch).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
        next(network.parameters()).sum().item()  # waits for the GPU
        return amounts

    @torch.inference_mode()
    def predict() -> dict[str, float]:
        logits = [torch.stack(forward(**batch).to_tuple()[:2]).flatten() for batch in batches]
        torch.cat(logits).cpu()
        return amounts

    take = train if work == TRAINING else predict
    yield take()  # warms up
    while True:
        yield from without_compiling(take)


def without_compiling(take: Callable[[], dict[str, float]]) -> Work:
    """Take a turn. If PyTorch compiled anything in it, restart the clock and take it again."""
    import torch
    from torch._dynamo.utils import counters

    before = counters["stats"]["unique_graphs"]
    amounts = take()
    if counters["stats"]["unique_graphs"] > before:
        yield {}
        with torch.compiler.set_stance("fail_on_recompile"):
            amounts = take()
    yield amounts


def _grouped_batches(file: Path, size: int, labelled: bool) -> list[dict[str, torch.Tensor]]:
    import torch

    with np.load(file) as stored:
        fields = {name: torch.from_numpy(stored[name]).long() for name in stored.files}
    fields = {name: x for name, x in fields.items() if labelled or x.ndim == 2}
    lengths, batches = fields["attention_mask"].sum(1), []
    for part in lengths.argsort(descending=True, stable=True).split(size):
        longest = int(lengths[part[0]])
        padded = longest + -longest % _ALIGNMENT
        batch = {n: x[part, :padded] if x.ndim == 2 else x[part] for n, x in fields.items()}
        batches.append({name: x.contiguous().to(_torch_device()) for name, x in batch.items()})
    return batches


def _torch_device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


# Timing and reporting.


def timed_turn(work: Work) -> tuple[dict[str, float], float]:
    """Return the amounts of the next turn, and its seconds."""
    while True:
        started = time.perf_counter()
        amounts = next(work)
        if amounts:
            return amounts, time.perf_counter() - started


def rates_by_turns(contenders: Mapping[str, Work], rounds: int) -> dict[str, float]:
    """Return each contender's median windows a second. Its first turn compiles, and is left out."""
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for number in range(1 + rounds):
        for name, work in contenders.items():
            amounts, seconds = timed_turn(work)
            rates[name].append(amounts["windows"] / seconds)
            print(f"turn {number}, {name}: {seconds:.2f} s", file=sys.stderr, flush=True)
    return {name: statistics.median(each[1:]) for name, each in rates.items()}


def print_heading(folder: Path, our_package: str, our_side_has_gpu: bool, rounds: int) -> None:
    """Name the device and the versions. Refuse to race a GPU against a CPU."""
    import torch

    if our_side_has_gpu != torch.cuda.is_available():
        raise SystemExit(f"only one of {our_package} and PyTorch can use a GPU here")
    device = torch.cuda.get_device_name() if our_side_has_gpu else "A CPU, so no GPU figure"
    packages = ", ".join(f"{n} {version(n)}" for n in (our_package, "torch", "transformers"))
    print(f"{device}; {read_manifest(folder)['about']}; {packages}; medians of {rounds} turns\n")
    print("| Windows a second | We | transformers | Ratio | Aim on a GPU | Slower peers |")
    print("|---|---|---|---|---|---|", flush=True)


def print_row(work: str, rates: Mapping[str, float]) -> None:
    ranked = sorted(rates.keys() - {OURS}, key=rates.__getitem__, reverse=True)
    fastest, *slower = (f"{rates[name]:,.1f} {name}" for name in ranked)
    ratio = rates[OURS] / rates[ranked[0]]
    cells = [work, f"{rates[OURS]:,.1f}", fastest, f"{ratio:.2f}×", f"≥ {AIM}×", "; ".join(slower)]
    print(f"| {' | '.join(cells)} |", flush=True)


def add_timing_flags(parser: argparse.ArgumentParser) -> None:
    works = [TRAINING, PREDICTION]
    parser.add_argument("--only", nargs="+", choices=works, default=works)
    parser.add_argument("--rounds", type=int, default=5, help="timed turns for each contender")
    compiling = parser.add_mutually_exclusive_group()
    compiling.add_argument("--compile_mode", default="default", help="the mode of torch.compile")
    compiling.add_argument(
        "--no_compile",
        dest="compile_mode",
        action="store_const",
        const=None,
        help="leave torch.compile out, for a quick trial",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_timing_flags(parser)
    arguments, folder = parser.parse_args(), Path(__file__).resolve().parent
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU
    import jax

    print(f"{CAVEAT}\n")
    print_heading(folder, "jax", jax.default_backend() == "gpu", arguments.rounds)
    for work in arguments.only:
        ways = peers(folder, work, arguments.compile_mode)
        contenders = {OURS: ours(folder, work), **{name: peer(**way) for name, way in ways.items()}}
        print_row(work, rates_by_turns(contenders, arguments.rounds))


if __name__ == "__main__":
    main()
