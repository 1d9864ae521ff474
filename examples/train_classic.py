"""Fine-tune on DRCD through the classic API, with a session and a loop of one's own.

    horovodrun -np 2 python examples/train_classic.py --float16 \
        --train_file DRCD_training.json --dev_file DRCD_dev.json --vocab_file vocab.txt \
        --bert_config_file bert_config.json --init_restore_dir bert_model.ckpt
"""

from __future__ import annotations

import argparse
import json
import os
import random
from collections import namedtuple
from types import ModuleType
from typing import Any

import tensorflow.compat.v1 as tf
import utils

from evaluate.cmrc2018_evaluate import get_eval
from evaluate.DRCD_output import write_predictions
from models.tf_modeling import BertConfig, BertModelMRC
from optimizations.tf_optimization import Optimizer
from preprocess.DRCD_preprocess import json2features
from tokenizations.official_tokenization import BertTokenizer

Result = namedtuple("Result", ["unique_id", "start_logits", "end_logits"])


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    for name in ("train_file", "dev_file", "bert_config_file", "vocab_file", "init_restore_dir"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--checkpoint_dir", default="runs/classic")
    parser.add_argument("--setting_file", default="setting.txt")
    parser.add_argument("--log_file", default="log.txt")
    parser.add_argument("--max_seq_length", type=int, default=512)
    parser.add_argument("--n_batch", type=int, default=8, help="on each rank")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--lr", type=float, default=3e-5)
    parser.add_argument("--float16", action="store_true")
    return parser.parse_args()


def load(args: argparse.Namespace, split: str, rank: int) -> list[list[dict[str, Any]]]:
    """Convert a split's file, and load its examples and features."""
    paths = [
        f"{args.checkpoint_dir}/{split}_{kind}_{rank}.json" for kind in ("examples", "features")
    ]
    json2features(
        getattr(args, f"{split}_file"),
        paths,
        BertTokenizer(args.vocab_file),
        is_training=split == "train",
        max_seq_length=args.max_seq_length,
    )
    loaded = []
    for path in paths:
        with open(path) as file:
            loaded.append(json.load(file))
    return loaded


def join_ranks() -> ModuleType | None:
    if "HOROVOD_RANK" not in os.environ:
        return None
    import horovod.tensorflow as hvd

    hvd.init()
    return hvd


def main() -> None:
    hvd = join_ranks()
    rank = hvd.rank() if hvd else 0
    args = utils.check_args(parse_args(), rank)
    _, train_features = load(args, "train", rank)
    dev_examples, dev_features = load(args, "dev", rank)

    tf.disable_eager_execution()
    sequences = ["input_ids", "input_mask", "segment_ids"]
    fields = {name: tf.placeholder(tf.int32, [None, args.max_seq_length]) for name in sequences}
    labels = {name: tf.placeholder(tf.int32, [None]) for name in ("start_position", "end_position")}
    config = BertConfig.from_json_file(args.bert_config_file)
    (ids, mask, segments), (starts, ends) = fields.values(), labels.values()
    model = BertModelMRC(config, True, ids, mask, segments, starts, ends, args.float16)
    dev_model = BertModelMRC(config, False, ids, mask, segments, use_float16=args.float16)
    optimizer = Optimizer(
        model.train_loss, args.lr, args.steps, args.steps // 10, hvd=hvd, use_fp16=args.float16
    )
    utils.show_all_variables(rank)
    utils.init_from_checkpoint(args.init_restore_dir, rank)

    def feed(batch: list[dict[str, object]]) -> dict[tf.Tensor, list[object]]:
        return {slot: [row[name] for row in batch] for name, slot in {**fields, **labels}.items()}

    session_config = tf.ConfigProto()
    if hvd and tf.config.experimental.list_physical_devices("GPU"):
        session_config.gpu_options.visible_device_list = str(hvd.local_rank())
    hooks = [hvd.BroadcastGlobalVariablesHook(0)] if hvd else []
    with tf.train.MonitoredTrainingSession(hooks=hooks, config=session_config) as session:
        chance, step = random.Random(rank), 0
        while step < args.steps:  # an overflow leaves the step where it was
            batch = chance.sample(train_features, args.n_batch)
            fetches = [optimizer.train_op, optimizer.global_step, model.train_loss]
            _, step, loss = session.run(fetches, feed(batch))
            if rank == 0 and step % 10 == 0:
                print(f"step {step}: loss {loss:.3f}")
        if rank > 0:
            return
        results: list[Result] = []
        for start in range(0, len(dev_features), args.n_batch):
            batch = dev_features[start : start + args.n_batch]
            logits = session.run([dev_model.start_logits, dev_model.end_logits], feed(batch))
            results += map(Result, [row["unique_id"] for row in batch], *logits)

    answers, nbest = (f"{args.checkpoint_dir}/{name}.json" for name in ("predictions", "nbest"))
    write_predictions(dev_examples, dev_features, results, 20, 50, True, answers, nbest)
    scores = json.dumps(get_eval(args.dev_file, answers))
    print(scores)
    with open(args.log_file, "a") as log:
        print(scores, file=log)


if __name__ == "__main__":
    main()
