"""--task ner with a published model."""

import numpy as np

from tests.end_to_end.tasks.ner.test_task import logits_of_both


def test_a_published_tagger_gives_transformers_logits():
    text = "Wolfgang Schmidhuber left Siemens for New York ."
    ours, theirs, _, loaded = logits_of_both("dslim/bert-base-NER", text.split())
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    print(f"largest difference: {np.abs(ours - theirs).max():.1e}")
    sentences = loaded.task.parse_input({"text": [text]})
    found = loaded.task.reply(sentences, [loaded.run(sentences)])["entities"]
    assert [(each["text"], each["type"]) for each in found] == [
        ("Wolfgang Schmidhuber", "PER"),
        ("Siemens", "ORG"),
        ("New York", "LOC"),
    ]
