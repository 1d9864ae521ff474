"""The peer at its best: transformers with fused AdamW, and none of its Trainer's overhead."""

from __future__ import annotations

import json
import shutil
import tempfile
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, Callable, Dict, Mapping, Sequence

import numpy as np
import torch
from transformers import (
    AutoConfig,
    AutoModelForQuestionAnswering,
    AutoTokenizer,
    BatchEncoding,
    PreTrainedModel,
)
from transformers.trainer_pt_utils import get_length_grouped_indices

from benchmarks.gpu.standalone import Work, without_compiling
from benchmarks.peer_features import labelled_windows, read_rows, windows_of
from mrc_base.model_files import find_model

Engine = Callable[[Dict[str, np.ndarray]], np.ndarray]  # from a batch to its [B, 2, L] logits
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
N_BEST, LONGEST_ANSWER = 20, 50


def save_first_layers(name: str, layers: int, folder: Path) -> None:
    torch.manual_seed(0)
    model = AutoModelForQuestionAnswering.from_pretrained(name, num_hidden_layers=layers)
    model.save_pretrained(folder)
    shutil.copyfile(find_model(name, weights=False).vocab, folder / "vocab.txt")


def save_random(
    model_type: str, config: dict[str, object], vocabulary_of: str, folder: Path
) -> None:
    """Random weights, under an uncased BERT's tokenizer."""
    names = ["input_ids", "token_type_ids", "attention_mask"]
    tokenizer = AutoTokenizer.from_pretrained(vocabulary_of, model_input_names=names)
    torch.manual_seed(0)
    whole = AutoConfig.for_model(model_type, vocab_size=len(tokenizer), pad_token_id=0, **config)
    AutoModelForQuestionAnswering.from_config(whole).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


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
    grouped: bool,
    rounds: int,
    overlap: int | None = None,
    compiled: bool = False,
) -> Work:
    network = _load(model, threads).train()
    if compiled:
        network.compile(dynamic=True)
    optimizer = torch.optim.AdamW(network.parameters(), 3e-5, eps=1e-6, fused=True)
    scaler = torch.amp.GradScaler(DEVICE, enabled=precision == "float16")
    features = labelled_windows(model, file, length, overlap)
    lengths = np.array([len(feature["input_ids"]) for feature in features])
    turns = _turns(lengths, batch, grouped, steps, rounds)

    def backward(part: np.ndarray) -> None:
        chosen = [features[window] for window in part]
        inputs = _padded(chosen, lengths[part].max() if grouped else length)
        start, end = np.array([each["positions"] for each in chosen]).T.copy()
        with _autocast(precision):
            output = network(**_tensors({**inputs, "start_positions": start, "end_positions": end}))
        scaler.scale(output.loss * micro_batch / batch).backward()

    def take(turn: np.ndarray) -> dict[str, float]:
        for windows in turn:
            for part in windows.reshape(-1, micro_batch):
                backward(part)
            scaler.unscale_(optimizer)
            norm = torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
        norm.item()  # waits for a GPU
        return {"tokens": lengths[turn].sum(), "epochs": lengths[turn].sum() / lengths.sum()}

    if compiled:  # the shortest and the longest micro-batch may each need a program of their own
        parts = sorted(turns.reshape(-1, micro_batch), key=lambda part: lengths[part].max())
        backward(parts[0])
        backward(parts[-1])
        optimizer.zero_grad()
    for turn in cycle([turns[0], *turns]):  # the first warms up
        yield from without_compiling(partial(take, turn)) if compiled else [take(turn)]


def multiply(threads: int, precision: str) -> Work:
    _configure(threads)
    left, right = torch.randn(2, 3072, 3072, device=DEVICE)
    while True:
        with _autocast(precision):
            for _ in range(3):
                (left @ right)[0, 0].item()
        yield {"flop": 3 * 2 * 3072**3}


def predict(
    model: str, file: str, output: str, threads: int, precision: str, batch: int, engine: str
) -> Work:
    """Answer a file's questions in each turn. `engine` is "eager", "compiled" or "onnxruntime"."""
    tokenizer, compiled = AutoTokenizer.from_pretrained(model), engine == "compiled"
    if engine == "onnxruntime":
        logits_of = onnxruntime_engine(model, threads)
    else:
        logits_of = torch_engine(model, threads, precision, compiled)

    def take() -> dict[str, float]:
        rows = read_rows(file)
        windows = windows_of(tokenizer, rows, 384, offsets=True)
        names = {"input_ids", "token_type_ids"} & windows.keys()
        order = np.argsort([-len(ids) for ids in windows["input_ids"]]).tolist()
        spans: list[list[tuple[float, int, int]]] = [[] for _ in rows]
        for first in range(0, len(order), batch):
            part = order[first : first + batch]
            chosen = [{name: windows[name][window] for name in names} for window in part]
            logits = logits_of(_padded(chosen, len(chosen[0]["input_ids"])))
            for window, (start, end) in zip(part, logits):
                row = windows["overflow_to_sample_mapping"][window]
                spans[row] += best_spans(windows, window, start, end)
        nbest = {
            row["id"]: [row["context"][start:end] for _, start, end in sorted(found)[::-1][:N_BEST]]
            for row, found in zip(rows, spans)
        }
        Path(output).write_text(
            json.dumps({key: "".join(texts[:1]) for key, texts in nbest.items()})
        )
        return {"questions": len(rows)}

    yield take()  # warms up
    while True:
        yield from without_compiling(take) if compiled else [take()]


def torch_engine(model: str, threads: int, precision: str, compiled: bool) -> Engine:
    """Convert the weights once, since autocast would convert them for every batch."""
    network = _load(model, threads).to(getattr(torch, precision))
    if compiled:
        from torch._inductor import config

        config.freezing = True  # treats the weights as constants
        network.compile(dynamic=True)

    @torch.inference_mode()
    def logits_of(batch: dict[str, np.ndarray]) -> np.ndarray:
        result = network(**_tensors(batch))
        return torch.stack([result.start_logits, result.end_logits], 1).float().cpu().numpy()

    return logits_of


def onnxruntime_engine(model: str, threads: int) -> Engine:
    """Export a BERT in float32, and apply onnxruntime's fusions for transformers."""
    import onnxruntime
    from onnxruntime.transformers.optimizer import optimize_model

    names = ["input_ids", "token_type_ids", "attention_mask"]
    config = AutoConfig.from_pretrained(model)
    with tempfile.TemporaryDirectory() as scratch:
        path = f"{scratch}/model.onnx"
        torch.onnx.export(
            _Fusable(model).eval(),
            tuple(torch.ones(2, 8, dtype=torch.int64) for _ in names),
            path,
            input_names=names,
            dynamic_axes={name: {0: "batch", 1: "length"} for name in names},
            opset_version=17,
            dynamo=False,
        )
        fused = optimize_model(path, "bert", config.num_attention_heads, config.hidden_size)
    if not fused.get_fused_operator_statistics()["Attention"]:
        raise SystemExit("onnxruntime did not fuse attention, so the peer is not at its fastest")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(
        fused.model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    types = {each.name: each.type[len("tensor(") : -1] for each in session.get_inputs()}
    return lambda batch: session.run(None, {n: batch[n].astype(types[n]) for n in names})[0]


class _Fusable(torch.nn.Module):
    """A reader with plain attention, which onnxruntime recognises and fuses."""

    def __init__(self, model: str) -> None:
        super().__init__()
        self.network = AutoModelForQuestionAnswering.from_pretrained(
            model, attn_implementation="eager"
        )

    def forward(self, ids: torch.Tensor, types: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        result = self.network(input_ids=ids, token_type_ids=types, attention_mask=mask)
        return torch.stack([result.start_logits, result.end_logits], 1)


def _turns(lengths: np.ndarray, batch: int, grouped: bool, steps: int, rounds: int) -> np.ndarray:
    """[rounds, steps, batch]. Grouped batches differ in length, so span an epoch's."""
    torch.manual_seed(0)
    order = (
        get_length_grouped_indices(lengths.tolist(), batch)
        if grouped
        else torch.randperm(len(lengths))
    )
    batches = np.array(order)[: len(lengths) // batch * batch].reshape(-1, batch)
    by_tokens = batches[np.argsort(lengths[batches].sum(axis=1))]
    places = (np.arange(steps * rounds) + 0.5) * len(batches) / (steps * rounds)
    return by_tokens[places.astype(int)].reshape(steps, rounds, batch).swapaxes(0, 1)


def best_spans(
    windows: BatchEncoding, window: int, start: np.ndarray, end: np.ndarray
) -> list[tuple[float, int, int]]:
    """As its QA example does: pair the best starts with the best ends."""
    offsets, sequences = windows["offset_mapping"][window], windows.sequence_ids(window)
    starts, ends = (
        [at for at in np.argsort(-edge[: len(offsets)])[:N_BEST].tolist() if sequences[at] == 1]
        for edge in (start, end)
    )
    return [
        (float(start[first] + end[last]), offsets[first][0], offsets[last][1])
        for first in starts
        for last in ends
        if 0 <= last - first < LONGEST_ANSWER
    ]


def _padded(features: Sequence[dict[str, Any]], length: int) -> dict[str, np.ndarray]:
    names = features[0].keys() - {"positions"}
    arrays = {name: np.zeros((len(features), length), int) for name in [*names, "attention_mask"]}
    for row, feature in enumerate(features):
        size = len(feature["input_ids"])
        for name, array in arrays.items():
            array[row, :size] = feature.get(name, 1)
    return arrays


def _tensors(arrays: Mapping[str, np.ndarray]) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(array).to(DEVICE) for name, array in arrays.items()}


def _load(model: str, threads: int) -> PreTrainedModel:
    _configure(threads)
    return AutoModelForQuestionAnswering.from_pretrained(model).to(DEVICE)


def _configure(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.backends.cuda.matmul.allow_tf32 = True  # as TensorFlow does unasked


def _autocast(precision: str) -> torch.autocast:
    return torch.autocast(DEVICE, getattr(torch, precision), enabled=precision != "float32")
