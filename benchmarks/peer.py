"""The peer at its best: transformers with fused AdamW, and none of its Trainer's overhead."""

from __future__ import annotations

import json
import shutil
from itertools import cycle
from pathlib import Path
from typing import Any, Dict, Iterator, Sequence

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

from benchmarks.peer_features import labelled_windows, read_rows, windows_of
from mrc_base.model_files import find_model

Work = Iterator[Dict[str, float]]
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
) -> Work:
    network = _load(model, threads).train()
    optimizer = torch.optim.AdamW(network.parameters(), 3e-5, eps=1e-6, fused=True)
    scaler = torch.amp.GradScaler(DEVICE, enabled=precision == "float16")
    features = labelled_windows(model, file, length, overlap)
    lengths = np.array([len(feature["input_ids"]) for feature in features])
    turns = _turns(lengths, batch, grouped, steps, rounds)
    for turn in cycle([turns[0], *turns]):  # the first warms up
        for windows in turn:
            for part in windows.reshape(-1, micro_batch):
                chosen = [features[window] for window in part]
                start, end = torch.tensor(np.array([each["positions"] for each in chosen])).T
                inputs = _padded(chosen, lengths[part].max() if grouped else length)
                with _autocast(precision):
                    output = network(
                        **inputs, start_positions=start.to(DEVICE), end_positions=end.to(DEVICE)
                    )
                scaler.scale(output.loss * micro_batch / batch).backward()
            scaler.unscale_(optimizer)
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
        output.loss.item()  # waits for a GPU
        yield {"tokens": lengths[turn].sum(), "epochs": lengths[turn].sum() / lengths.sum()}


def multiply(threads: int, precision: str) -> Work:
    _configure(threads)
    left, right = torch.randn(2, 3072, 3072, device=DEVICE)
    while True:
        with _autocast(precision):
            for _ in range(3):
                (left @ right)[0, 0].item()
        yield {"flop": 3 * 2 * 3072**3}


def predict(model: str, file: str, output: str, threads: int, precision: str, batch: int) -> Work:
    network, tokenizer = _load(model, threads), AutoTokenizer.from_pretrained(model)
    while True:
        rows = read_rows(file)
        windows = windows_of(tokenizer, rows, 384, offsets=True)
        names = {"input_ids", "token_type_ids"} & windows.keys()
        order = np.argsort([-len(ids) for ids in windows["input_ids"]]).tolist()
        spans: list[list[tuple[float, int, int]]] = [[] for _ in rows]
        for first in range(0, len(order), batch):
            part = order[first : first + batch]
            chosen = [{name: windows[name][window] for name in names} for window in part]
            with torch.inference_mode(), _autocast(precision):
                result = network(**_padded(chosen, len(chosen[0]["input_ids"])))
            logits = torch.stack([result.start_logits, result.end_logits], 1).float().cpu().numpy()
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
        yield {"questions": len(rows)}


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


def _padded(features: Sequence[dict[str, Any]], length: int) -> dict[str, torch.Tensor]:
    names = features[0].keys() - {"positions"}
    arrays = {name: np.zeros((len(features), length), int) for name in [*names, "attention_mask"]}
    for row, feature in enumerate(features):
        size = len(feature["input_ids"])
        for name, array in arrays.items():
            array[row, :size] = feature.get(name, 1)
    return {name: torch.from_numpy(array).to(DEVICE) for name, array in arrays.items()}


def _load(model: str, threads: int) -> PreTrainedModel:
    _configure(threads)
    return AutoModelForQuestionAnswering.from_pretrained(model).to(DEVICE)


def _configure(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.backends.cuda.matmul.allow_tf32 = True  # as TensorFlow does unasked


def _autocast(precision: str) -> torch.autocast:
    return torch.autocast(DEVICE, getattr(torch, precision), enabled=precision != "float32")
