"""The same weights and batches give what transformers on PyTorch gives."""

import numpy as np
import pytest

from mrc import pretrained, resolve
from mrc.tasks.splits import load_splits
from preprocess.windows.batches import BatchPlan, BatchSizes
from tests.toy import best_weights, losses, run_here

TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """The pretrained two-layer BERT, with a span head that both sides will start from."""
    import shutil

    import torch
    import transformers

    from mrc_base.model_files import find_model

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("start")
    transformers.BertForQuestionAnswering.from_pretrained(TINY_BERT).save_pretrained(folder)
    shutil.copyfile(find_model(TINY_BERT, weights=False).vocab, folder / "vocab.txt")
    return folder


@pytest.fixture(scope="module")
def store(start, public_data):
    given = {"model": str(start), "train_file": [str(public_data / "squad1" / "dev_500.json")]}
    settings = resolve.with_defaults("squad", given)
    tokenizer = pretrained.open_tokenizer(
        settings, pretrained.find_model_files(settings, weights=False)
    )
    return load_splits(settings, tokenizer)[1]["train"]


def their_logits(model, batch):
    import torch

    fields = (
        torch.tensor(batch[name]).long() for name in ("input_ids", "input_mask", "segment_ids")
    )
    output = model(*fields)
    return torch.stack([output.start_logits, output.end_logits], dim=2)


def test_logits(start, store):
    import tensorflow.compat.v1 as tf
    import transformers

    from models import init_from_checkpoint
    from models.tf_modeling import BertConfig, BertModelMRC

    batch = store.batch(np.arange(16), 384)
    with tf.Graph().as_default(), tf.Session() as session:
        config = BertConfig.from_json_file(start / "config.json")
        model = BertModelMRC(
            config, False, batch["input_ids"], batch["input_mask"], batch["segment_ids"]
        )
        assert not init_from_checkpoint(start).new
        session.run(tf.global_variables_initializer())
        ours = np.stack(session.run([model.start_logits, model.end_logits]), axis=2)
    theirs = their_logits(transformers.BertForQuestionAnswering.from_pretrained(start), batch)
    real = batch["input_mask"] == 1
    print(f"largest difference {np.abs(ours - theirs.detach().numpy())[real].max():.1e}")
    np.testing.assert_allclose(ours[real], theirs.detach().numpy()[real], rtol=0, atol=1e-4)


def test_ten_optimiser_steps_and_that_transformers_opens_best(
    start, store, public_data, tmp_path, capsys
):
    import torch
    import transformers

    run_here(
        capsys,
        *("--task", "squad", "--model", start, "--train_file", public_data / "squad1/dev_500.json"),
        *("--precision", "float32", "--dropout", 0, "--lr", 1e-3, "--bias_correction", "true"),
        *("--n_batch", 8, "--max_steps", 10, "--seed", 1, "--log_interval", 1),
        *("--output_dir", tmp_path),
    )

    model = transformers.BertForQuestionAnswering.from_pretrained(start)  # in eval mode: no dropout
    groups = {0.0: [], 0.01: []}
    for name, parameter in model.named_parameters():
        groups[0.0 if "bias" in name or "LayerNorm" in name else 0.01].append(parameter)
    optimizer = torch.optim.AdamW(
        [{"params": group, "weight_decay": decay} for decay, group in groups.items()],
        1e-3,
        eps=1e-6,
    )
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, 1, 10)
    plan, their_losses = BatchPlan(store, 1, BatchSizes(8), 1, 10), []
    for step in range(10):
        batch = store.batch(plan.batch(step), store.lengths[plan.batch(step)].max())
        # transformers lets padding into the softmax, so its loss depends on how much there is.
        padding = torch.tensor(batch["input_mask"] == 0)[:, :, None]
        labels = torch.tensor(np.stack([batch["start_positions"], batch["end_positions"]], 1))
        logits = their_logits(model, batch).masked_fill(padding, -torch.inf)
        loss = torch.nn.functional.cross_entropy(logits, labels.long())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        their_losses.append(loss.item())

    np.testing.assert_allclose(losses(tmp_path), their_losses, rtol=0, atol=1e-4)
    opened, loading = transformers.BertForQuestionAnswering.from_pretrained(
        tmp_path / "seed_1" / "best", output_loading_info=True
    )
    assert not any(loading.values())
    assert opened.state_dict().keys() == best_weights(tmp_path).keys()
    gaps = [
        (ours - model.state_dict()[name]).abs().max() for name, ours in opened.state_dict().items()
    ]
    print(f"largest difference {max(gaps):.1e}")
    assert max(gaps) < 1e-4
