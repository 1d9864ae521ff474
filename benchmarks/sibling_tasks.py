"""Train a task here and in a plain transformers loop, with the same settings, and print both.

A task's peer is the module benchmarks/peer_<task>.py, which has FILES, SETTINGS and Peer.
"""

from __future__ import annotations

import argparse
import math
import os
import statistics
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any, Mapping, Sequence

import torch
from transformers import get_linear_schedule_with_warmup

from mrc.registry import TASKS, load_task
from mrc.runs.files import RESULTS
from mrc.settings import SettingValues
from mrc_base.files import read_json

MODEL = "google/bert_uncased_L-2_H-128_A-2"
RECIPE = {"warmup_rate": 0.1, "weight_decay": 0.01, "clip_norm": 1.0, "epsilon": 1e-6}
_IGNORED_LABEL = -100


def ours(
    task: str, files: Sequence[Path], settings: SettingValues, seeds: Sequence[int]
) -> list[dict[str, float]]:
    flags = {
        **settings,
        **{"task": task, "model": MODEL, "train_file": files[0], "dev_file": files[1]},
        **{"bias_correction": True, "eval_epochs": 0},  # as PyTorch's AdamW; the last step counts
        **{"micro_batch": settings["n_batch"], "precision": "float32", "threads": 1},
        "seed": ",".join(map(str, seeds)),
    }
    with tempfile.TemporaryDirectory() as run:
        script = Path(__file__).resolve().parent.parent / "run_mrc.py"
        words = [f"--{name}={value}" for name, value in {**flags, "output_dir": run}.items()]
        subprocess.run([sys.executable, script, *words], check=True, stdout=sys.stderr)
        return list(read_json(Path(run, RESULTS))["seeds"])


def theirs(peer: Any, settings: SettingValues, seed: int) -> dict[str, float]:
    torch.manual_seed(seed)
    model, size = peer.new_model().train(), settings["n_batch"]
    per_epoch = math.ceil(len(peer.train) / size)
    steps = settings.get("max_steps") or math.ceil(settings["train_epochs"] * per_epoch)
    groups = [
        {"params": [p for p in model.parameters() if (p.ndim > 1) == decays], "weight_decay": rate}
        for decays, rate in ((True, settings["weight_decay"]), (False, 0.0))
    ]
    optimizer = torch.optim.AdamW(groups, settings["lr"], eps=settings["epsilon"], fused=True)
    warmup = int(steps * settings["warmup_rate"])
    schedule = get_linear_schedule_with_warmup(optimizer, warmup, steps)
    for step in range(steps):
        if step % per_epoch == 0:
            batches = torch.randperm(len(peer.train)).split(size)
        model(**_padded([peer.train[n] for n in batches[step % per_epoch]])).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), settings["clip_norm"])
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()

    logits = []
    with torch.no_grad():
        for first in range(0, len(peer.dev), size):
            batch = _padded(peer.dev[first : first + size])
            batch.pop("labels", None)
            logits += list(model.eval()(**batch).logits.numpy())
    return dict(peer.score(logits))


def _padded(rows: Sequence[Mapping[str, Any]]) -> dict[str, torch.Tensor]:
    def column(name: str) -> torch.Tensor:
        values = [torch.tensor(row[name]) for row in rows]
        if not values[0].ndim:
            return torch.stack(values)
        filler = _IGNORED_LABEL if name == "labels" else 0
        return torch.nn.utils.rnn.pad_sequence(values, batch_first=True, padding_value=filler)

    return {name: column(name) for name in rows[0]}


def _row(side: str, scores: Sequence[Mapping[str, float]], metrics: Sequence[str]) -> str:
    cells = []
    for column in ([each[name] for each in scores] for name in metrics):
        spread = statistics.stdev(column) if len(column) > 1 else 0.0
        by_seed = ", ".join(f"{score:.2f}" for score in column)
        cells.append(f"{statistics.mean(column):.2f} ± {spread:.2f} ({by_seed})")
    return f"| {' | '.join([side, *cells])} |"


def main() -> None:
    peers = [name for name in TASKS if Path(__file__).with_name(f"peer_{name}.py").exists()]
    parser = argparse.ArgumentParser("python -m benchmarks.sibling_tasks", description=__doc__)
    parser.add_argument("task", choices=peers)
    parser.add_argument("--data", default=os.environ.get("MRC_TEST_DATA"), help="or MRC_TEST_DATA")
    parser.add_argument("--seed", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--max_steps", type=int, help="to try the script out")
    arguments = parser.parse_args()
    if not arguments.data:
        parser.error("give --data or MRC_TEST_DATA: the folder described in docs/contributing.md")

    torch.set_num_threads(1)
    module, metrics = (
        import_module(f"benchmarks.peer_{arguments.task}"),
        load_task(arguments.task).metrics,
    )
    files = [Path(arguments.data, name) for name in module.FILES]
    settings = {**RECIPE, **module.SETTINGS}
    if arguments.max_steps:
        settings["max_steps"] = arguments.max_steps
    own = ours(arguments.task, files, settings, arguments.seed)
    print(f"{MODEL}, {settings}\n\n| | {' | '.join(metrics)} |\n|{'---|' * (len(metrics) + 1)}")
    print(_row("run-mrc", own, metrics), flush=True)
    peer = module.Peer(MODEL, *files, settings)
    print(_row("transformers", [theirs(peer, settings, seed) for seed in arguments.seed], metrics))


if __name__ == "__main__":
    main()
