"""What must be said of a seed that does not beat its starting model, or the trivial baseline."""

from __future__ import annotations

from typing import Any, Iterator, Mapping, Sequence

from mrc.runs.results import highest_scoring


def shortfalls(result: Mapping[str, Any], metrics: Sequence[str]) -> Iterator[str]:
    """Sentences on one seed's result, for the log, the closing table, the report and `compare`."""

    def shown(scores: Mapping[str, float]) -> str:
        return ", ".join(f"{name.upper()} {scores[name]:.2f}" for name in metrics)

    def is_unbeaten(rival: Mapping[str, Any]) -> bool:
        return highest_scoring([rival, result], metrics) is rival

    who, start, baseline = f"seed {result['seed']}", result.get("start"), result.get("baseline")
    if start and result["step"] == 0:
        yield (
            f"{who} does not beat the model that it started from at any step, so its best model "
            f"is that one, unchanged by training ({shown(start)}). Check the labels, or try a "
            "lower --lr."
        )
    elif start and is_unbeaten(start):
        yield (
            f"{who} does not beat the model that it started from: {shown(result)} against "
            f"{shown(start)} at step 0. Keep that model, check the labels, or try a lower --lr."
        )
    if baseline and is_unbeaten(baseline):
        yield (
            f"{who} is untrained: {shown(result)} does not beat the baseline, {baseline['name']}, "
            f"at {shown(baseline)}. Train longer, on more examples, or from a trained model."
        )
