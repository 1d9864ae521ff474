"""Pre-training, held to transformers."""

import json

import numpy as np
import pytest

from mrc import pretrained, resolve
from mrc.tasks.splits import load_splits
from preprocess.windows.batches import BatchPlan, BatchSizes
from preprocess.windows.features import Draw
from tests.end_to_end.training.test_against_transformers import TINY_BERT
from tests.toy import losses, results, run_here
from tests.unit.models import tiny_weights as tiny
from tests.unit.preprocess.pretraining.shards import numbered_records, write_shard


def their_batch(fields):
    import torch

    labels = np.full(fields["input_ids"].shape, -100)
    np.put_along_axis(labels, fields["masked_lm_positions"], fields["masked_lm_ids"], axis=1)
    labels[:, 0] = -100
    batch = {
        "input_ids": fields["input_ids"],
        "attention_mask": fields["input_mask"],
        "token_type_ids": fields["segment_ids"],
        "labels": labels,
        "next_sentence_label": fields["next_sentence_labels"],
    }
    return {name: torch.tensor(values).long() for name, values in batch.items()}


def assert_fills_in_alike(capsys, folder, text):
    import transformers

    flags = ["--model", folder, "--precision", "float32", "--threads", 1, "--text", text]
    said = run_here(capsys, "predict", *flags)
    theirs = transformers.pipeline("fill-mask", str(folder), device="cpu")(text, top_k=3)
    for our_list, their_list in zip(json.loads(said.out)["nbest"], theirs):
        for ours, their in zip(our_list, their_list):
            assert ours["probability"] == pytest.approx(their["score"], abs=1e-4)
            assert ours["token"] == their["token_str"]


def test_losses_updates_and_scores_and_that_transformers_opens_best(public_data, tmp_path, capsys):
    import torch
    import transformers

    file, steps = str(public_data / "squad1/dev_500.json"), 3
    run_here(
        capsys,
        *("--task", "pretrain", "--model", TINY_BERT, "--train_file", file),
        *("--precision", "float32", "--dropout", 0, "--max_seq_length", 48, "--threads", 1),
        *("--optimizer", "momentum", "--lr", 0.01, "--weight_decay", 0, "--clip_norm", 0),
        *("--n_batch", 6, "--micro_batch", 2, "--max_steps", steps),
        *("--seed", 1, "--log_interval", 1, "--output_dir", tmp_path),
    )
    # Scored apart, since with a dev file best/ could be the starting model.
    run_here(
        capsys,
        *("--model", tmp_path, "--dev_file", file, "--max_dev_examples", 8, "--max_steps", 0),
        *("--precision", "float32", "--threads", 1, "--output_dir", tmp_path / "scored"),
    )
    given = {"train_file": [file], "dev_file": [file], "max_seq_length": 48, "max_dev_examples": 8}
    settings = resolve.with_defaults(
        "pretrain", {**given, "model": TINY_BERT, "keep_overlap": True}
    )
    tokenizer = pretrained.open_tokenizer(
        settings, pretrained.find_model_files(settings, weights=False)
    )
    train, dev = load_splits(settings, tokenizer)[1].values()

    model = transformers.BertForPreTraining.from_pretrained(TINY_BERT)  # in eval mode: no dropout
    # Plain momentum, since Adam would hide a gradient of the wrong size.
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, 0, steps)
    plan, their_losses = BatchPlan(train, 1, BatchSizes(6), 1, steps), []
    for step in range(steps):
        loss = model(**their_batch(train.batch(plan.batch(step), 48, Draw(1, step)))).loss
        loss.backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        their_losses.append(loss.item())
    np.testing.assert_allclose(losses(tmp_path), their_losses, rtol=0, atol=1e-4)

    best = tmp_path / "seed_1/best"
    opened, info = transformers.BertForPreTraining.from_pretrained(best, output_loading_info=True)
    assert not any(info.values()), info
    theirs = model.state_dict()
    gap = max((ours - theirs[name]).abs().max() for name, ours in opened.state_dict().items())
    assert gap < 1e-4

    batch = their_batch(dev.batch(np.arange(8), 48))
    output, real = opened(**batch), batch["labels"] >= 0
    logits, labels = output.prediction_logits[real].detach(), batch["labels"][real]
    follows = output.seq_relationship_logits.argmax(1) == batch["next_sentence_label"]
    expected = {
        "masked_loss": torch.nn.functional.cross_entropy(logits, labels).item(),
        "mlm_accuracy": 100 * (logits.argmax(1) == labels).double().mean().item(),
        "nsp_accuracy": 100 * follows.double().mean().item(),
    }
    scores = results(tmp_path / "scored")["seeds"][0]
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert_fills_in_alike(capsys, best, "Paris is the [MASK] of France, and a large [MASK].")
    print(
        f"losses {np.abs(np.subtract(losses(tmp_path), their_losses)).max():.1e}, weights {gap:.1e}"
    )


def test_distilbert_keeps_its_masked_head_and_trains_on_records_without_masks(tmp_path, capsys):
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"n_layers": 1, "n_heads": 2, "dim": 8, "hidden_dim": 12, "initializer_range": 0.5}
    config = transformers.DistilBertConfig(vocab_size=len(tiny.VOCABULARY), **sizes)
    transformers.DistilBertForMaskedLM(config).save_pretrained(tmp_path / "start")
    (tmp_path / "start/vocab.txt").write_text("\n".join(tiny.VOCABULARY))
    records = numbered_records(0, 2, width=8)  # the first has no mask, and is a micro-batch
    said = run_here(
        capsys,
        *("--task", "pretrain", "--model", tmp_path / "start", "--max_seq_length", 16),
        *("--train_file", write_shard(tmp_path / "shard.h5", records), "--precision", "float16"),
        *("--max_steps", 2, "--micro_batch", 1, "--threads", 1, "--output_dir", tmp_path / "run"),
    )
    assert "new: bert/pooler/* (2), cls/seq_relationship/* (2)\n  unused: none" in said.err
    best = tmp_path / "run/seed_123/best"
    _, info = transformers.DistilBertForMaskedLM.from_pretrained(best, output_loading_info=True)
    assert not info["missing_keys"]
    assert_fills_in_alike(capsys, best, "[MASK] wrote [MASK]")
