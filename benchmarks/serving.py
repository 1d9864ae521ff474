"""`serve` against `predict` on the same questions, and then under ten times the clients.

python -m benchmarks.serving MODEL $MRC_TEST_DATA/squad1/dev-v1.1.json
"""

from __future__ import annotations

import argparse
import asyncio
import itertools
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any, Iterable, Iterator, NamedTuple, Sequence
from urllib.parse import urlsplit
from urllib.request import urlopen

import numpy as np
import psutil

from evaluate.predictions import read_predictions
from preprocess.layouts import read_questions
from preprocess.windows.features import at_most

RUN_MRC = [sys.executable, str(Path(__file__).resolve().parent.parent / "run_mrc.py")]
CLIENTS, TARGET = 16, 0.85
PAUSE = 0.1  # seconds that a refused client waits; a tenth of what the server asks for

Row = dict[str, str]


class Reply(NamedTuple):
    id: str
    status: int
    seconds: float
    answer: str | None


def time_predict(model: str, rows: Sequence[Row], scratch: Path) -> tuple[float, dict[str, str]]:
    """Seconds from its "Answering" line to its first file, so that starting up does not count."""
    file = scratch / "questions.jsonl"
    file.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="ascii")
    words = ["predict", "--model", model, "--input", str(file), "--output_dir", str(scratch)]
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*RUN_MRC, *words, "--top_k", "1"], **pipes) as child:
        lines = [(line, time.perf_counter()) for line in child.stdout or ()]
    if child.returncode:
        sys.exit("".join(line for line, _ in lines))
    began = next(at for line, at in lines if line.startswith("Answering"))
    ended = next(at for line, at in lines if line.rstrip().endswith("predictions.json"))
    return ended - began, dict(read_predictions(scratch / "predictions.json"))


async def client(url: str, rows: Iterator[Row]) -> list[Reply]:
    """One question at a time on one connection. It is bare, since it shares the server's cores."""
    address, replies = urlsplit(url), []
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    head = b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    for row in rows:
        inputs = {"question": row["question"], "context": row["context"]}
        body, began = json.dumps({"inputs": inputs}).encode(), time.perf_counter()
        writer.write(b"%sContent-Length: %d\r\n\r\n%s" % (head, len(body), body))
        headers = await reader.readuntil(b"\r\n\r\n")
        size = int(re.findall(rb"content-length: (\d+)", headers)[0])
        answer, status = json.loads(await reader.readexactly(size)), int(headers.split()[1])
        replies.append(Reply(row["id"], status, time.perf_counter() - began, answer.get("answer")))
        if status == 429:
            await asyncio.sleep(PAUSE)
    writer.close()
    return replies


def time_clients(url: str, clients: int, rows: Iterable[Row]) -> tuple[float, list[Reply]]:
    async def together(shared: Iterator[Row]) -> list[list[Reply]]:
        return await asyncio.gather(*(client(url, shared) for _ in range(clients)))

    began = time.perf_counter()
    replies = [reply for own in asyncio.run(together(iter(rows))) for reply in own]
    return time.perf_counter() - began, replies


def latencies(replies: Sequence[Reply], status: int) -> str:
    times = [1000 * reply.seconds for reply in replies if reply.status == status]
    return "median {:,.0f} ms, 99th percentile {:,.0f} ms".format(*np.percentile(times, [50, 99]))


def agreement(replies: Sequence[Reply], predicted: dict[str, str]) -> str:
    same = [reply.answer == predicted[reply.id] for reply in replies if reply.status != 429]
    return f"{sum(same):,} of {len(same):,} accepted requests got predict's answer"


def compare(url: str, model: str, rows: Sequence[Row], turns: int) -> tuple[float, dict[str, str]]:
    """The two take turns. The time that `predict` needs for one question is taken off its own."""
    theirs, ours, replies = [], [], []
    with tempfile.TemporaryDirectory() as scratch:
        loading = time_predict(model, rows[:1], Path(scratch))[0]
        for _ in range(turns):
            seconds, predicted = time_predict(model, rows, Path(scratch))
            theirs.append((len(rows) - 1) / (seconds - loading))
            seconds, more = time_clients(url, CLIENTS, rows)
            ours.append(len(rows) / seconds)
            replies += more
    for name, rates in [("predict", theirs), (f"serve, {CLIENTS} clients", ours)]:
        each = ", ".join(f"{rate:.1f}" for rate in rates)
        print(f"{name}: {median(rates):.1f} questions a second ({each})")
    share = median(ours) / median(theirs)
    print(f"{share:.0%} of predict, with a target of {TARGET:.0%}; {latencies(replies, 200)}")
    print(agreement(replies, predicted), flush=True)
    return share, predicted


def overrun(
    url: str, pid: int, rows: Sequence[Row], predicted: dict[str, str], seconds: float
) -> bool:
    """Whether every request was either answered or refused."""
    megabytes, began = {}, time.perf_counter()

    def endless() -> Iterator[Row]:
        for row in itertools.cycle(rows):
            quarters = int(4 * (time.perf_counter() - began) / seconds)
            if quarters not in megabytes:
                megabytes[quarters] = f"{psutil.Process(pid).memory_info().rss / 1e6:.0f}"
            if quarters >= 4:
                return
            yield row

    seconds, replies = time_clients(url, 10 * CLIENTS, endless())
    for status in sorted({reply.status for reply in replies}):
        rate = sum(reply.status == status for reply in replies) / seconds
        print(
            f"{10 * CLIENTS} clients, {status}: {rate:.1f} a second; {latencies(replies, status)}"
        )
    print(f"MB at the start and after each quarter: {', '.join(megabytes.values())}")
    print(agreement(replies, predicted))
    return {reply.status for reply in replies} == {200, 429}


def windows_in_batch(url: str) -> float:
    text = urlopen(f"{url}/metrics").read().decode()
    totals = dict(re.findall(r"mrc_batch_windows_(sum|count) (\S+)", text))
    return float(totals["sum"]) / float(totals["count"])


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.serving", description=__doc__)
    parser.add_argument("model")
    parser.add_argument("file")
    parser.add_argument("--questions", type=int, default=2000, help="evenly spaced in the file")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--overrun_seconds", type=float, default=20)
    arguments = parser.parse_args()
    questions = at_most(arguments.questions, read_questions([arguments.file]))
    rows = [{"id": q.id, "question": q.text, "context": q.context} for q in questions]
    command = [*RUN_MRC, "serve", "--model", arguments.model, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(iter(server.stdout or ())).strip()
            share, predicted = compare(url, arguments.model, rows, arguments.turns)
            print(f"{windows_in_batch(url):.1f} windows in a batch")
            sound = not arguments.overrun_seconds or overrun(
                url, server.pid, rows, predicted, arguments.overrun_seconds
            )
        finally:
            server.terminate()
    sys.exit(not (sound and share >= TARGET))


if __name__ == "__main__":
    main()
