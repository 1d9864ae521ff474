"""--task ner through every verb."""

import numpy as np

from tests.end_to_end.tasks.ner.test_task import logits_of_both


def test_a_published_tagger_gives_transformers_logits():
    text = "Wolfgang Schmidhuber left Siemens for New York ."
    ours, theirs, _, loaded = logits_of_both("dslim/bert-base-NER", text.split())
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    print(f"largest difference: {np.abs(ours - theirs).max():.1e}")
    found = loaded.model.task.answer_typed({"text": [text]}, [loaded.voter])["entities"]
    assert [(each["text"], each["type"]) for each in found] == [
        ("Wolfgang Schmidhuber", "PER"),
        ("Siemens", "ORG"),
        ("New York", "LOC"),
    ]
