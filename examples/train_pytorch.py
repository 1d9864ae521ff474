"""Fine-tune a reader in PyTorch on run-mrc's windows, and turn its logits back into answers.

    run-mrc preprocess --task squad --model MODEL --train_file train.json --dev_file dev.json \
        --output_dir features
    python examples/train_pytorch.py --model MODEL --features features --dev_file dev.json
    run-mrc evaluate --task squad --dev_file dev.json --predictions pytorch_predictions.json
"""

from __future__ import annotations

import argparse
import inspect
import json
from pathlib import Path
from typing import Iterator

import torch
from torch.utils.data import DataLoader
from transformers import AutoModelForQuestionAnswering, get_linear_schedule_with_warmup

import mrc


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", required=True, help="the one whose tokenizer made the dumps")
    parser.add_argument("--features", required=True, type=Path, help="preprocess's --output_dir")
    parser.add_argument("--dev_file", required=True, help="the file that dev.npy was made from")
    parser.add_argument("--predictions", type=Path, default="pytorch_predictions.json")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--n_batch", type=int, default=32)
    parser.add_argument("--lr", type=float, default=3e-5)
    return parser.parse_args()


def batches(loader: DataLoader, model: torch.nn.Module) -> Iterator[dict[str, torch.Tensor]]:
    taken = inspect.signature(model.forward).parameters  # DistilBERT has no token_type_ids
    for batch in loader:
        yield {name: torch.as_tensor(batch[name]).to(model.device) for name in batch.keys() & taken}


def train(model: torch.nn.Module, dump: mrc.Dump, args: argparse.Namespace) -> None:
    loader = DataLoader(dump, args.n_batch, shuffle=True, collate_fn=dump.collate)
    steps = args.epochs * len(loader)
    optimizer = torch.optim.AdamW(model.parameters(), args.lr)
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    model.train()
    for epoch in range(1, args.epochs + 1):
        total = 0.0
        for batch in batches(loader, model):
            loss = model(**batch).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(loader):.3f}")


def answer(model: torch.nn.Module, dump: mrc.Dump, args: argparse.Namespace) -> dict[str, str]:
    starts, ends = [], []
    model.eval()
    with torch.no_grad():
        for batch in batches(DataLoader(dump, args.n_batch, collate_fn=dump.collate), model):
            outputs = model(**batch)
            starts.extend(outputs.start_logits.cpu().numpy())
            ends.extend(outputs.end_logits.cpu().numpy())
    return mrc.decode_answers(dump, starts, ends, args.dev_file).best


def main() -> None:
    args = parse_args()
    torch.manual_seed(0)
    model = AutoModelForQuestionAnswering.from_pretrained(args.model, dtype=torch.float32)
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    train(model, mrc.Dump(args.features / "train.npy"), args)
    answers = answer(model, mrc.Dump(args.features / "dev.npy"), args)
    args.predictions.write_text(json.dumps(answers, ensure_ascii=False), encoding="utf-8")


if __name__ == "__main__":
    main()
