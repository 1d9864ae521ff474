"""Our contenders. They run the product's own code; only the loop around a step is left out."""

from __future__ import annotations

from dataclasses import replace
from itertools import count
from typing import Dict, Generator

import numpy as np
import tensorflow.compat.v1 as tf

from benchmarks.bench import exported
from benchmarks.gpu.workload import SEED, Workload
from models.precision import Precision
from mrc import resolve
from mrc.cluster import Cluster
from mrc.inference.model import Model, window_outputs
from mrc.runs.progress import Progress
from mrc.settings import Settings
from mrc.tasks.splits import source_of
from mrc.training.graph import TrainingGraph
from mrc.training.interrupts import Interrupts
from mrc.training.job import prepare
from mrc.training.prediction import weights_for
from mrc.training.session import open_session
from mrc.training.step import Stepper
from mrc_base.files import write_json
from preprocess.reading.files import read_questions
from preprocess.windows.batches import BatchPlan, BatchSizes

Work = Generator[Dict[str, float], None, None]


def train(
    task: str,
    model: str,
    file: str,
    length: int,
    batch: int,
    micro_batch: int,
    steps: int,
    threads: int,
    precision: str,
    **more: object,
) -> Work:
    given = {"model": model, "train_file": [file], "max_seq_length": length, "precision": precision}
    settings = resolve.with_defaults(
        task, {**given, "n_batch": batch, "micro_batch": micro_batch, **more}
    )
    job = prepare(settings, Cluster(Settings(threads=threads)))
    job = replace(job, settings=job.settings_for(job.hardware(), {}))  # as a new run does
    lengths, config = job.splits["train"].lengths.astype(float), job.config
    plan, progress = BatchPlan(job.splits["train"], 1, BatchSizes(batch), 2, None), Progress()

    # A multiply and an add for each weight of the dense layers, and for each pair of real tokens
    # in attention's two products; twice as much again for the gradients.
    width = config.hidden_size
    weights = 4 * width**2 + 2 * width * config.intermediate_size
    flop = 6 * config.num_hidden_layers * (weights * lengths + 2 * width * lengths**2)

    with tf.Graph().as_default():
        graph = TrainingGraph(job, 1, plan.steps)
        values = weights_for(job, graph, model).values if job.cluster.is_chief else {}
        with open_session(job, values) as session, Interrupts() as interrupts:
            stepper = Stepper(job, plan, graph, session, interrupts)
            for first in count(0, steps):
                for _ in range(steps):
                    stepper.advance(progress)
                windows = np.concatenate([plan.batch(first + step) for step in range(steps)])
                tokens = lengths[windows].sum()
                yield {
                    "tokens": tokens,
                    "epochs": tokens / lengths.sum(),
                    "flop": flop[windows].sum(),
                }


def repeat_steps(workload: Workload) -> Work:
    """Every turn takes the same batches, so the first has compiled all of their shapes."""
    job = workload.job()
    plan, windows = job.batch_plan(SEED), sum(map(len, workload.batches(job)))
    with tf.Graph().as_default():
        graph = TrainingGraph(job, SEED, plan.steps)
        with open_session(job, {}) as session, Interrupts() as interrupts:
            stepper = Stepper(job, plan, graph, session, interrupts)
            while True:
                progress = Progress()
                for _ in range(workload.steps):
                    stepper.advance(progress)
                yield {"windows": windows}


def repeat_windows(workload: Workload) -> Work:
    """Compute the logits of the workload's windows as `run-mrc predict` does."""
    job = workload.job()
    store, windows = job.splits["train"], np.concatenate(workload.batches(job))
    trained = Model.open(workload.model, {"task": "drcd", "precision": workload.precision})
    loaded = trained.load(job.cluster)
    while True:
        window_outputs(
            store.lengths[windows],
            loaded.micro_batch,
            lambda places: loaded.run_batch(store, windows[places]),
            job.cluster,
        )
        yield {"windows": len(windows)}


def multiply(threads: int, precision: str) -> Work:
    with tf.Graph().as_default():
        left, right = (tf.Variable(tf.random.normal([3072, 3072])) for _ in range(2))
        product = Precision.named(precision).matmul(left, right)[0, 0]
        session = tf.Session(config=Cluster(Settings(threads=threads)).session_config())
        session.run(tf.global_variables_initializer())
    while True:
        for _ in range(3):
            session.run(product)
        yield {"flop": 3 * 2 * 3072**3}


def predict(model: str, file: str, output: str, threads: int, precision: str) -> Work:
    trained = Model.open(model, {"task": "squad", "precision": precision, "threads": threads})
    loaded = trained.load(Cluster(Settings(threads=threads)), bulk=True)
    while True:
        answers = loaded.task.decode([loaded.run(read_questions([file]))]).best
        write_json(output, answers)
        yield {"questions": len(answers)}


def predict_exported(model: str, file: str, output: str, threads: int, precision: str) -> Work:
    """Predict with the model's ONNX export, which computes in float32 whatever the `precision`."""
    yield from predict(exported(model, f"{model}-onnx"), file, output, threads, "float32")


def decode(model: str, files: list[str], threads: int) -> Work:
    """Random logits give long, wrong answers, which are the slowest to score."""
    trained = Model.open(model, {"task": "drcd", "threads": threads})
    store = trained.task.load(
        source_of(files, trained.settings, "dev"), trained.tokenizer, trained.settings, "dev"
    )
    random = np.random.RandomState(0)
    outputs = {
        name: [np.asarray(random.normal(size=length), np.float32) for length in store.lengths]
        for name in trained.task.signature.outputs
    }
    while True:
        trained.task.evaluate(store, outputs, trained.settings)
        yield {"share": 1}


def logits(model: str, files: list[str], threads: int) -> Work:
    """A turn reads every hundredth question."""
    trained = Model.open(model, {"task": "drcd", "threads": threads, "precision": "float32"})
    store = trained.task.load(
        source_of(files, trained.settings, "dev"), trained.tokenizer, trained.settings, "dev"
    )
    loaded = trained.load(Cluster(Settings(threads=threads)))
    for first in count():
        loaded.run(store.examples[first::100])
        tokens = store.lengths[store.example_index % 100 == first].sum()
        yield {"share": tokens / store.lengths.sum()}
