"""Count what a GPU would run and compile, with default settings.

The step is a function that XLA must compile whole, so the graph around it is the same on every
device. These counts say nothing of the kernels inside it, nor of its speed.
"""

import json
import os
from collections import Counter

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from models.config import BertConfig
from mrc import resolve
from mrc.cluster import Cluster
from mrc.commands.doctor.check import write_job
from mrc.training.job import prepare
from optimizations import gradients
from preprocess.windows.batches import FewShapes, padded_lengths, prediction_batches
from tests import cli
from tests.as_if_on_a_gpu import pretend
from tests.integration.training.test_xla import AS_IF_ON_A_GPU, stored
from tests.toy import run_here


@pytest.fixture(autouse=True)
def quick_compiling(monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "--xla_backend_optimization_level=0")


def test_a_step_of_twelve_layers_is_one_run_of_one_program(tmp_path, capsys, monkeypatch):
    # At least as many buckets as BERT-base has, since each adds nodes.
    monkeypatch.setattr(gradients, "BUCKET_FLOATS", 800)
    pretend(monkeypatch.setattr)
    runs = []

    def recorded(session, fetches, feed_dict=None, *_, run=tf.Session.run, **__):
        metadata, traced = tf.RunMetadata(), tf.RunOptions(output_partition_graphs=True)
        result = run(session, fetches, feed_dict, traced, metadata)
        if any("dropout_keys" in key.name for key in feed_dict or ()):
            runs.append(metadata)
        elif runs:
            runs.append(None)
        return result

    monkeypatch.setattr(tf.Session, "run", recorded)
    job = write_job(tmp_path, width=8, layers=12)
    flags = [each for each in job if not each.startswith(("--n_batch", "--micro_batch"))]
    run_here(
        capsys,
        *flags,
        "--max_seq_length=32",
        "--max_query_length=8",
        "--doc_stride=16",
        "--max_steps=3",
        "--output_dir",
        tmp_path / "run",
    )
    assert stored(tmp_path / "run") == (True, 32)

    # Two trial runs, two that start the seed, its three steps, and the fetch of its weights.
    assert [each is not None for each in runs] == [True] * 2 + [False] * 2 + [True] * 3 + [False]
    (graph,) = runs[-2].partition_graphs
    kinds = Counter(node.op for node in graph.node)
    assert len(graph.node) <= 300 and kinds["VarHandleOp"] >= 199 + 2 * 11
    # Handles and feeds go in, and one vector comes out. No other op could compute or copy.
    assert kinds.keys() == {"VarHandleOp", "_Arg", "StatefulPartitionedCall", "_Retval"}
    assert kinds["StatefulPartitionedCall"] == kinds["_Retval"] == 1
    (call,) = (node for node in graph.node if node.op == "StatefulPartitionedCall")
    assert call.attr["_XlaMustCompile"].b and len(call.attr["Tout"].list.type) == 1


def test_five_seeds_of_drcd_compile_at_most_eight_programs(public_data, tmp_path):
    """A short run shows that each shape is compiled once. The whole plan gives all the shapes."""
    files = {f"{split}_file": public_data / f"drcd/{split}_part.json" for split in ("train", "dev")}
    # Chinese has a token for each character, so the lengths hardly depend on the vocabulary.
    text = json.dumps(json.loads(files["train_file"].read_bytes()), ensure_ascii=False)
    characters = sorted({each for each in text.lower() if not each.isspace()})
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters]
    (tmp_path / "vocab.txt").write_text("\n".join(vocabulary), "utf-8")
    (tmp_path / "config.json").write_text(BertConfig(len(vocabulary), 2, 1, 1, 2).to_json_string())
    model = {"bert_config_file": tmp_path / "config.json", "vocab_file": tmp_path / "vocab.txt"}

    given = {name: (str(path),) for name, path in files.items()}
    given.update({name: str(path) for name, path in model.items()})
    job = prepare(resolve.with_defaults("drcd", given), Cluster())
    settings, train, dev = job.settings, job.splits["train"], job.splits["dev"]
    size, limit = settings.n_batch, settings.max_seq_length
    assert (size, limit, len(settings.seed)) == (32, 512, 5)

    def programs(steps, dev_lengths, ranks=1):
        few, plans = (
            FewShapes(train, limit, size, size // ranks, ranks),
            map(job.batch_plan, settings.seed),
        )
        shapes = {
            few.cut(plan.batch(index))[1] for plan in plans for index in range(steps or plan.steps)
        }
        shapes.add((size // ranks, limit, size // ranks * limit))  # the trial's
        batches = prediction_batches(dev_lengths, size // ranks, few_shapes=True)
        lengths = {padded_lengths(dev_lengths[each], limit, True).max() for each in batches}
        # Several ranks split each shape's backward pass in two, and have the update apart.
        return len(lengths) + (2 * len(shapes) + 1 if ranks > 1 else len(shapes))

    counts = [programs(None, dev.lengths, ranks) for ranks in (1, 2, 4)]
    assert max(counts) <= 8

    flags = [word for name, path in {**files, **model}.items() for word in (f"--{name}", path)]
    flags += ["--max_steps=2", "--max_dev_examples=40", "--eval_epochs=0", "--precision=float32"]
    dump = f"{os.environ['XLA_FLAGS']} --xla_dump_to={tmp_path / 'compiled'}"
    environment = {**os.environ, "XLA_FLAGS": dump}
    cli.run(
        "--task=drcd",
        *flags,
        "--output_dir",
        tmp_path / "run",
        script=AS_IF_ON_A_GPU,
        env=environment,
    )
    assert stored(tmp_path / "run") == (True, 32)
    few_dev = prepare(resolve.with_defaults("drcd", {**given, "max_dev_examples": 40}), Cluster())
    compiled = list((tmp_path / "compiled").glob("*before_optimizations.txt"))
    assert len(compiled) == programs(2, np.asarray(few_dev.splits["dev"].lengths))
