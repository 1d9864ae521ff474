"""Peak memory of `predict` as the input grows, and its bytes after kills at random moments.

python benchmarks/predict_scale.py
"""

from __future__ import annotations

import argparse
import filecmp
import glob
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUN_MRC = [sys.executable, str(Path(__file__).resolve().parent.parent / "run_mrc.py")]
FILES = ("predictions.json", "nbest.json", "null_odds.json")
MOST_GROWTH_MB, KILLS = 300, 4


def train_model(run: Path) -> tuple[Path, list[dict[str, str]]]:
    """A tiny model that has seen a little of squad2's sample, and that sample's questions."""
    flags = ["--task", "squad2", "--seed", "1", "--max_steps", "20", "--output_dir", str(run)]
    subprocess.run([*RUN_MRC, *flags], check=True, capture_output=True)
    [train_file] = json.loads((run / "settings.json").read_bytes())["train_file"]
    return run / "seed_1" / "best", json.loads(Path(train_file).read_bytes())


def write_questions(path: Path, rows: list[dict[str, str]], count: int) -> None:
    """Each passage ends differently, so that none can be shared."""
    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            row = rows[number % len(rows)]
            own = {"question": row["question"], "context": f"{row['context']} {number}"}
            file.write(json.dumps({"id": f"q{number}", **own}) + "\n")


def start(model: Path, questions: Path, output: Path) -> subprocess.Popen[bytes]:
    flags = ["--model", model, "--input", questions, "--output_dir", output, "--threads", 1]
    return subprocess.Popen([*RUN_MRC, "predict", *map(str, flags)], stdout=subprocess.DEVNULL)


def measure(child: subprocess.Popen[bytes]) -> tuple[float, float]:
    """CPU seconds and peak megabytes of one whole process."""
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {child.args!r}")
    unit = 1 if sys.platform == "darwin" else 1024
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6


def kill_at_random(model: Path, questions: Path, output: Path) -> list[int]:
    """The number of shards that were done at each kill. Then it is left to finish."""
    chance, done = random.Random(0), [0]
    for _ in range(KILLS):
        child, goal = start(model, questions, output), done[-1] + chance.randint(1, 10)
        while child.poll() is None and shards_in(output) < goal:
            time.sleep(0.1)
        time.sleep(chance.uniform(0, 0.2))
        child.kill()
        if child.wait() == -signal.SIGKILL:
            done.append(shards_in(output))
    measure(start(model, questions, output))
    return done[1:]


def shards_in(output: Path) -> int:
    return len(glob.glob(f"{output}/*.unfinished/*/*/*"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, nargs=2, default=[10_000, 100_000])
    counts = parser.parse_args().questions
    with tempfile.TemporaryDirectory() as name:
        scratch, os.environ["MRC_CACHE"] = Path(name), name
        model, rows = train_model(scratch / "run")
        print("| Questions | Input MB | CPU seconds | Peak MB |\n|---|---|---|---|")
        peaks = []
        for count in counts:
            questions, calm = scratch / f"{count}.jsonl", scratch / str(count)
            write_questions(questions, rows, count)
            seconds, peak = measure(start(model, questions, calm))
            size = questions.stat().st_size / 1e6
            print(f"| {count:,} | {size:.0f} | {seconds:.0f} | {peak:.0f} |", flush=True)
            peaks.append(peak)

        killed, calm, growth = scratch / "killed", scratch / str(counts[0]), peaks[1] - peaks[0]
        done = kill_at_random(model, calm.with_suffix(".jsonl"), killed)
        same = all(filecmp.cmp(calm / file, killed / file, shallow=False) for file in FILES)
        print(f"\nThe peak grew by {growth:.0f} MB; the target is under {MOST_GROWTH_MB}.")
        print(f"Killed with {done} shards done, it gave {'the same' if same else 'OTHER'} bytes.")
        sys.exit(not (done and same and growth < MOST_GROWTH_MB))


if __name__ == "__main__":
    main()
