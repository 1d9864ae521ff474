"""Multiple choice, held to transformers: its logits and loss from texts, and its folders."""

import numpy as np
import pytest

from models.config import Head
from models.weights.folder import write_model_folder
from mrc.inference.model import Model
from preprocess.choice.examples import ChoiceQuestion
from tests.end_to_end.models.families.test_runs import with_vocabulary
from tests.unit.models.families import tiny
from tests.unit.tokenizations import published

QUESTIONS = [
    ChoiceQuestion("0", "who wrote?", "Who wrote its its", ["it", "who its", "wrote"], "who its"),
    ChoiceQuestion("1", "it", "its", ["Who", "wrote it"], "Who"),
    ChoiceQuestion("2", "who wrote it", "", ["it", "its", "who", "wrote"], "wrote"),
]


def their_outputs(folder, tokenizer):
    import transformers

    model, info = transformers.AutoModelForMultipleChoice.from_pretrained(
        folder, output_loading_info=True
    )
    assert not any(info.values()), info
    return [their_output(model.eval(), tokenizer, each) for each in QUESTIONS]


def their_output(model, tokenizer, question):
    import torch

    pairs = [
        (question.context, f"{question.text} {each}") if question.context else (question.text, each)
        for each in question.options
    ]
    batch = tokenizer(*map(list, zip(*pairs)), padding=True, return_tensors="pt")
    if getattr(model.config, "type_vocab_size", 0) < 2:
        batch.pop("token_type_ids", None)
    labels = torch.tensor([question.options.index(question.label)])
    with torch.no_grad():
        return model(**{name: rows[None] for name, rows in batch.items()}, labels=labels)


def our_losses(model, result):
    import tensorflow.compat.v1 as tf

    store = result.features
    batch = store.batch(np.arange(len(store)), int(store.lengths.max()))
    with tf.Graph().as_default(), tf.Session() as session:
        logits = {"logits": tf.constant(np.array(list(result.outputs["logits"])))}
        shares = model.task.network.losses(logits, {k: tf.constant(x) for k, x in batch.items()})
        return np.bincount(store.example_index, session.run(shares))


@pytest.mark.parametrize(
    "family",
    ["bert", "roberta", "distilbert", "electra", "ernie", "albert", "deberta-v3", "modernbert"],
)
def test_their_folder_gives_their_logits_and_ours_opens_there(tmp_path, family):
    import transformers

    theirs, ours = tmp_path / "theirs", tmp_path / "ours"
    if family == "roberta":
        tokenizer = published.theirs(published.ROBERTA)
        tiny.save_theirs(theirs, family, "ForMultipleChoice", vocab_size=len(tokenizer))
        tokenizer.save_pretrained(theirs)
    else:
        tiny.save_theirs(theirs, family, "ForMultipleChoice")
        with_vocabulary(theirs)
        (theirs / "tokenizer_config.json").write_text(
            '{"tokenizer_class": "BertTokenizer", "do_lower_case": false}'
        )
        tokenizer = transformers.BertTokenizer.from_pretrained(theirs)
    model = Model.open(theirs, {"threads": 1}).load()
    assert model.task.name == "choice"
    result = model.run(QUESTIONS)
    weights = model.backend.session.run(model.backend.variables)
    write_model_folder(ours, model.config, weights, model.tokenizer, {}, Head("ForMultipleChoice"))

    logits = np.array(list(result.outputs["logits"]))
    assert logits.std() > 1e-3
    for folder in (theirs, ours):
        outputs = their_outputs(folder, tokenizer)
        np.testing.assert_allclose(logits, np.hstack([x.logits[0] for x in outputs]), atol=1e-4)
    np.testing.assert_allclose(our_losses(model, result), [x.loss for x in outputs], atol=1e-4)
