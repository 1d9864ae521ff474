"""The seeds' results: which is best, their summary in results.json, and which to warn of."""

from __future__ import annotations

import statistics
from typing import Iterable, Iterator, Mapping, Sequence, TypeVar

from typing_extensions import TypedDict

from mrc.registry import task_for
from mrc.runs.files import FORMAT
from mrc.settings import Settings
from mrc_base import __version__
from mrc_base.files import JsonObject
from mrc_base.log import log

R = TypeVar("R", bound=Mapping[str, float])  # a record with scores among its values


class Spread(TypedDict):
    """Each metric's mean and standard deviation over the seeds."""

    mean: dict[str, float]
    std: dict[str, float]


class RunResults(TypedDict, total=False):
    """What results.json holds. With no dev data, `mean`, `std` and `best` are empty."""

    format: int
    version: str
    task: str
    metric: str
    sample: bool
    seeds: list[JsonObject]  # each seed's result.json, whose keys depend on the task
    mean: dict[str, float]
    std: dict[str, float]
    best: JsonObject  # the best seed, and its metrics
    scorer: str
    folds: int
    test: Spread


def summarise(
    settings: Settings, metrics: Sequence[str], seeds: Sequence[JsonObject]
) -> RunResults:
    spread = _spread(seeds, metrics)
    summary: RunResults = {
        "format": FORMAT,
        "version": __version__,
        "task": settings.task,
        "metric": "+".join(metrics),
        "sample": settings.sample,
        "seeds": list(seeds),
        "mean": spread["mean"],
        "std": spread["std"],
        "best": {},
    }
    scorer = task_for(settings).scorer
    if scorer:
        summary["scorer"] = scorer
    if settings.folds:
        summary["folds"] = settings.folds
    best = highest_scoring(seeds, metrics)
    if best:
        summary["best"] = {name: best[name] for name in ("seed", *metrics)}
    tested = [seed for seed in seeds if "test" in seed]
    if any(test_data_of(seed) != test_data_of(tested[0]) for seed in tested):
        log.warning(
            "the seeds answered different test files, so their test scores have no mean. "
            "Give --test_file to have them answer the same."
        )
    elif tested:
        summary["test"] = _spread([seed["test"] for seed in tested], metrics)
    return summary


def test_data_of(result: JsonObject) -> JsonObject:
    """Select the keys of a seed's result that identify the test examples it was run on."""
    return {name: result[name] for name in ("test_sha256", "max_test_examples") if name in result}


def with_scores(records: Iterable[R], metrics: Sequence[str]) -> list[R]:
    return [record for record in records if all(name in record for name in metrics)]


def highest_scoring(records: Iterable[R], metrics: Sequence[str]) -> R | None:
    """Find the first record with the highest sum of the metrics, or None if none has scores."""
    scored = with_scores(records, metrics)
    return max(scored, key=lambda record: sum(record[name] for name in metrics), default=None)


def _spread(scores: Sequence[Mapping[str, float]], metrics: Sequence[str]) -> Spread:
    columns = {name: [each[name] for each in scores] for name in metrics if name in scores[0]}
    return {
        "mean": {name: statistics.mean(column) for name, column in columns.items()},
        "std": {
            name: statistics.stdev(column) if len(column) > 1 else 0.0
            for name, column in columns.items()
        },
    }


def baseline_warnings(result: JsonObject, metrics: Sequence[str]) -> Iterator[str]:
    """Yield a sentence if the seed does not beat its starting model, or the trivial baseline."""

    def shown(scores: Mapping[str, float]) -> str:
        return ", ".join(f"{name.upper()} {scores[name]:.2f}" for name in metrics)

    def is_unbeaten(rival: JsonObject) -> bool:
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
