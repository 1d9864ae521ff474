"""Hold an export to its source's logits."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from mrc.inference.networks import Arrays
from mrc.inference.trained import TrainedModel
from mrc.tasks.base import Signature
from mrc_base.errors import UserError

# Root mean square errors, as shares of the standard deviation of the source's logits.
FLOAT32_LIMIT, INT8_LIMIT = 0.001, 0.25

# Real text: on random ids a trained model is far from where it works, and so are its errors.
_ENGLISH = (
    "When was the bridge opened?",
    "The town lies where two rivers meet, some forty miles from the sea. Its first bridge, built "
    "of timber by a company of wool merchants, was opened in 1784 and stood for ninety years. "
    "After a flood carried it away, the council hired Mary Alden to design one of iron. ",
)
_CHINESE = (
    "这座桥是哪一年开通的？",
    "小镇位于两条河流交汇的地方，离海约六十公里。镇上第一座桥由几位茶商出资修建，于1784年开通，"
    "使用了九十年。木桥被洪水冲走以后，当地政府请工程师林文华设计了一座铁桥。",
)
_TEXTS = {"simplified": _CHINESE, "traditional": _CHINESE, "japanese": _CHINESE}


def probes_for(model: TrainedModel) -> list[Arrays]:
    """Two batches that differ in both sizes. One has padding, and a window of full length."""
    question, passage = map(model.tokenizer.ids_of, _TEXTS.get(model.task.language, _ENGLISH))
    template, longest = model.tokenizer.template, model.settings.max_seq_length
    special = template.special_positions(2)

    def batch(*lengths: int) -> Arrays:
        ids, mask, segments = np.zeros((3, len(lengths), max(lengths)), np.int32)
        ids[:] = template.padding
        for row, length in enumerate(lengths):
            room = max(length - special, 0)
            asked = question[: min(length // 4, room)]
            window = template.joined([asked, (passage * length)[: room - len(asked)]])
            ids[row, :length], segments[row, :length] = (each[:length] for each in window)
            mask[row, :length] = 1
        positions = np.linspace(0, np.array(lengths) - 1, 5, axis=1).astype(np.int32)
        more = dict.fromkeys(model.task.signature.more_inputs, positions)
        return {"input_ids": ids, "input_mask": mask, "segment_ids": segments, **more}

    once = min(len(question) + len(passage) + special, longest - 1)
    return [batch(once // 2 + 1, longest), batch(once)]


def compare(
    probes: Sequence[Arrays],
    expected: Sequence[Arrays],
    actual: Sequence[Arrays],
    signature: Signature,
    quantized: bool,
) -> dict[str, float]:
    """How far the logits of real tokens are apart. Too far is an error."""
    source, exported = (
        np.concatenate(
            [
                np.ravel(logits[name][probe["input_mask"] == 1 if "length" in axes else ...])
                for probe, logits in zip(probes, side)
                for name, axes in signature.outputs.items()
            ]
        )
        for side in (expected, actual)
    )
    errors = np.abs(exported - source)
    relative = float(np.sqrt(np.mean(errors**2)) / max(source.std(), 1e-3))
    limit = INT8_LIMIT if quantized else FLOAT32_LIMIT
    if not relative <= limit:  # NaN fails too
        advice = "Export it without --quantize." if quantized else "Try another --format."
        raise UserError(
            f"the export's logits differ from the source's by {relative:.2%} of their spread, and "
            f"the limit is {limit:.1%}, so nothing was written. {advice}"
        )
    measured = {"largest_error": errors.max(), "relative_error": relative}
    return {name: float(f"{value:.3g}") for name, value in measured.items()}
