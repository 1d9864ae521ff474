"""Write the product's compiled step and prediction as StableHLO, for `standalone` to run.

The programs come from the graph that training builds, and the batches from its own feeder. The
folder holds no weights: only each variable's shape, and the mean and deviation that it starts with.
"""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import Mapping, Sequence
from unittest import mock

import numpy as np
import tensorflow.compat.v1 as tf

from benchmarks.gpu import standalone
from benchmarks.gpu.workload import SEED, Workload
from models.precision import Precision
from mrc.training.graph import Feed, TrainingGraph
from mrc.training.job import Job
from mrc.training.session import open_session
from mrc.training.step import Feeder
from preprocess.windows.batches import prediction_batches

_DTYPES = {"f32": "float32", "bf16": "bfloat16", "i32": "int32", "i64": "int64"}


def compiled_job(workload: Workload) -> Job:
    """Prepare the job as a GPU with room for the whole batch would run it."""
    return workload.job(xla=True, micro_batch=workload.batch)


def export(workload: Workload, job: Job, folder: Path) -> None:
    # A CPU without 16-bit arithmetic would otherwise get a graph that multiplies in float32.
    native = Precision(tf.as_dtype(workload.precision), tf.as_dtype(workload.precision))
    with tf.Graph().as_default(), mock.patch.object(Precision, "named", return_value=native):
        graph = TrainingGraph(job, SEED, job.batch_plan(SEED).steps)
        variables = {each.op.name: each for each in tf.global_variables()}
        with open_session(job, {}) as session:
            values = session.values(variables)
    state = {name: _described(values.pop(name)) for name in variables}

    train, feeder, batches = job.splits["train"], Feeder(job, graph), workload.batches(job)
    steps = [feed for index, batch in enumerate(batches) for feed in feeder.feeds(batch, index)]
    assert len(steps) == len(batches), "a step must be one program"
    windows = np.concatenate(batches)
    parts = prediction_batches(train.lengths[windows], job.micro_batch, few_shapes=True)
    works = {
        standalone.TRAINING: ({"report": graph.optimizer.report}, steps),
        standalone.PREDICTION: (graph.outputs, [graph.feed(train, windows[p]) for p in parts]),
    }

    folder.mkdir(parents=True, exist_ok=True)
    programs = {}
    for work, (outputs, feeds) in works.items():
        subgraph = _Subgraph(outputs, variables, updates=work == standalone.TRAINING)
        programs[work] = {
            "inputs": subgraph.inputs,
            "outputs": list(outputs),
            "state": {name: state[name] for name in subgraph.state},
            **_write_runs(subgraph, feeds, folder, work),
        }
    workload.write(job, folder, programs)
    shutil.copyfile(standalone.__file__, folder / "run.py")


class _Subgraph:
    """The part of a graph that computes `outputs`, as a function of its inputs and its state."""

    def __init__(
        self, outputs: Mapping[str, tf.Tensor], variables: Mapping[str, tf.Variable], updates: bool
    ) -> None:
        self._outputs, self._updates = list(outputs.values()), updates
        whole = self._outputs[0].graph.as_graph_def()
        self._graph = tf.graph_util.extract_sub_graph(whole, [x.op.name for x in self._outputs])
        nodes = list(self._graph.node)
        self.inputs = [node.name for node in nodes if node.op == "Placeholder"]
        self.state = {
            node.name: tf.Variable(tf.zeros(variables[node.name].shape, variables[node.name].dtype))
            for node in nodes
            if node.op == "VarHandleOp"
        }
        del self._graph.node[:]
        self._graph.node.extend(n for n in nodes if n.name not in {*self.inputs, *self.state})

    def stablehlo(self, arrays: Sequence[np.ndarray]) -> str:
        """Lower it for the shapes of `arrays`, before any of XLA's optimisations."""

        @tf.function(jit_compile=True, autograph=False)
        def program(*inputs: tf.Tensor) -> list[tf.Tensor]:
            handles = [tf.identity(each.handle) for each in self.state.values()]
            names = [f"{name}:0" for name in (*self.inputs, *self.state)]
            outputs = tf.import_graph_def(
                self._graph, dict(zip(names, [*inputs, *handles])), [x.name for x in self._outputs]
            )
            with tf.control_dependencies(outputs):
                return [*outputs, *(x.read_value() for x in self.state.values() if self._updates)]

        specs = [tf.TensorSpec(array.shape, array.dtype) for array in arrays]
        text = program.experimental_get_compiler_ir(*specs)(stage="stablehlo")
        # TensorFlow leaves two ops in XLA's own dialect, which has no promise of compatibility.
        text = text.replace("= mhlo.copy ", "= stablehlo.convert ")
        return re.sub(r"= mhlo\.erf (\S+) : (\S+)", r"= chlo.erf \1 : \2 -> \2", text)


def _write_runs(
    subgraph: _Subgraph, feeds: Sequence[Feed], folder: Path, work: str
) -> dict[str, object]:
    """Write the batches, and a program for each shape. Return their entries in the manifest."""
    programs, runs, stored = {}, [], {}
    for number, feed in enumerate(feeds):
        by_name = {x.op.name: np.asarray(value, x.dtype.name) for x, value in feed.items()}
        sizes = [*by_name["input_ids"].shape, len(by_name["rows"])]
        file = f"{work}_{'x'.join(map(str, sizes))}.mlir"
        if file not in programs:
            text = subgraph.stablehlo([by_name[name] for name in subgraph.inputs])
            (folder / file).write_text(text, "utf-8")
            programs[file] = _signature(text)
        runs.append(file)
        stored.update({f"{number}/{name}": by_name[name] for name in subgraph.inputs})
    np.savez_compressed(folder / f"{work}_feeds.npz", allow_pickle=False, **stored)
    return {"programs": programs, "runs": runs}


def _signature(text: str) -> dict[str, list[tuple[list[int], str]]]:
    """Read the shape and type of each argument and result of a module's main function."""
    (line,) = re.findall(r"func\.func (?:public )?@main\(.*", text)
    return {
        name: [
            ([int(size) for size in sizes.split("x")[:-1]], _DTYPES[dtype])
            for sizes, dtype in re.findall(r"tensor<((?:\d+x)*)(\w+)>", part)
        ]
        for name, part in zip(("arguments", "results"), line.split(") -> "))
    }


def _described(value: np.ndarray) -> dict[str, object]:
    moments = {"mean": float(value.mean()), "deviation": float(value.std())}
    return {"shape": value.shape, "dtype": value.dtype.name, **moments}
