"""A run's scores by seed and by kind of answer, which the terminal and the report both show."""

from __future__ import annotations

from pathlib import Path
from statistics import mean
from typing import Iterator, NamedTuple, Sequence

from evaluate.intervals import LEVEL, over_examples
from mrc.experiments.cells import as_lines
from mrc.experiments.scored_split import (
    SPLITS,
    Missing,
    ScoredSplit,
    gold_files,
    heading,
    scored_on,
)
from mrc.runs.results import baseline_warnings, with_scores
from mrc.runs.stored_run import StoredRun, read_run

INTERVAL = f"{LEVEL:.0%} interval"
REFERENCES = {"start": "0", "baseline": ""}  # what to beat: its key in a result, and step

_KINDS = {
    "has_answer": "with an answer",
    "no_answer": "with no answer",
    "yes": "answered by yes",
    "no": "answered by no",
}


class Column(NamedTuple):
    """One metric on one split."""

    scored: ScoredSplit
    metric: str
    interval: str  # over examples, if there is only one seed

    @property
    def name(self) -> str:
        return heading(self.metric, self.scored.tuned)

    @property
    def std(self) -> float | None:
        seeds = self.scored.recorded()[self.metric].seeds
        return float(seeds.std(ddof=1)) if len(seeds) > 1 else None

    def of_seed(self, seed: int) -> float | None:
        return self.scored.seeds.get(seed, {}).get(self.metric)

    def mean_of(self, pattern: str) -> float | None:
        """Average the seeds' score that `pattern` names, with this metric at its braces."""
        scores = self.scored.recorded().get(pattern.format(self.metric))
        return float(scores.seeds.mean()) if scores else None

    def of_reference(self, reference: str) -> float | None:
        """Average the score of one of REFERENCES, over the seeds that have it."""
        stored = (scores.get(reference, {}) for scores in self.scored.seeds.values())
        found = [scores[self.metric] for scores in with_scores(stored, [self.metric])]
        return mean(found) if found else None


class SeedTable:
    def __init__(self, run: StoredRun, moved_files: Sequence[str] = ()) -> None:
        self.run, self._moved_files = run, moved_files
        self.splits = [scored for scored in (scored_on(run, split) for split in SPLITS) if scored]
        self.notes: list[str] = []
        self.columns = [column for scored in self.splits for column in self._columns(scored)]
        self.notes += self._explanations()
        self.baseline_warnings = [
            words
            for each in run.finished.values()
            for words in baseline_warnings(each, run.task.metrics)
        ]

    def by_seed(self) -> list[list[str]]:
        """Make a header and a row a seed, then the mean, spread, best and reference scores."""
        columns, finished = self.columns, self.run.finished

        def of_seed(label: object, seed: int) -> list[str]:
            scores = [format_score(column.of_seed(seed)) for column in columns]
            return [str(label), str(finished[seed]["step"]), *scores]

        summary = {
            "mean": [format_score(column.mean_of("{}")) for column in columns],
            "std": [format_score(column.std) for column in columns],
            INTERVAL: [column.interval for column in columns],
        }
        rows = [["seed", "step", *(_on(column.scored, column.name) for column in columns)]]
        rows += [of_seed(seed, seed) for seed in finished]
        rows += [[label, "", *cells] for label, cells in summary.items() if any(cells)]
        best = self.run.results["best"]
        rows += [of_seed(f"best ({best['seed']})", best["seed"])] if best else []
        for reference, step in REFERENCES.items():
            cells = [format_score(column.of_reference(reference)) for column in columns]
            rows += [[reference, step, *cells]] if any(cells) else []
        return rows

    def by_kind(self) -> list[list[str]]:
        """Make a header and the means by threshold and kind of answer. Empty if there are none."""

        def row(label: str, pattern: str, total: str) -> list[str]:
            counts = (next(iter(scored.seeds.values())).get(total) for scored in self.splits)
            scores = [format_score(column.mean_of(pattern)) for column in self.columns]
            counted = " / ".join(f"{count:,}" for count in counts if count)
            return [label, counted, *scores] if any(scores) else []

        tuned = ", tuned threshold" if any(scored.tuned for scored in self.splits) else ""
        rows = [
            row("all, threshold 0", "{}_at_zero", "total"),
            row("all, saved threshold (optimistic)", "{}_at_saved", "total"),
        ]
        rows += [
            row(words + tuned, kind + "_{}", f"{kind}_total") for kind, words in _KINDS.items()
        ]
        if not any(rows):
            return []
        counts = " / ".join(scored.split for scored in self.splits)
        names = [_on(column.scored, heading(column.metric)) for column in self.columns]
        header = [f"{self.run.task.noun}s", f"in {counts}", *names]
        return [header, row("all" + tuned, "{}", "total"), *filter(None, rows)]

    def _explanations(self) -> Iterator[str]:
        run = self.run
        if any(column.interval for column in self.columns):
            yield f"The interval allows for the choice of {run.task.noun}s, but not for the seed."
        names = {each["baseline"]["name"] for each in run.finished.values() if "baseline" in each}
        yield from (f"The baseline is {name}." for name in sorted(names))
        if any(scored.tuned for scored in self.splits):
            yield (
                "Tuned scores are optimistic: the no-answer threshold was fitted on the dev "
                "questions that they score."
            )
        elif any(scored.cross_fitted for scored in self.splits):
            yield (
                "Dev scores and predictions.json take each question's no-answer threshold from the "
                "other folds of dev. The saved threshold was fitted on all of dev."
            )

    def _columns(self, scored: ScoredSplit) -> list[Column]:
        intervals = dict.fromkeys(self.run.task.metrics, "")
        if len(scored.seeds) == 1:
            try:
                found = scored.resampled(gold_files([scored], self._moved_files))
                for name in intervals:
                    intervals[name] = " to ".join(
                        map(format_score, over_examples(found[name]) or ())
                    )
                    if not intervals[name]:
                        self.notes.append(
                            f"The {scored.split} {heading(name)} has no interval: on most "
                            "resamples it is undefined, or always the same."
                        )
            except Missing as cause:
                self.notes.append(f"The {scored.split} scores have no interval. {cause.fact}")
        return [Column(scored, name, interval) for name, interval in intervals.items()]


def closing_table(folder: Path) -> str:
    """Make the text that the terminal shows when a run ends."""
    run = read_run(folder)
    seeds = SeedTable(run)
    tables = [as_lines(rows, rows[0][1:]) for rows in (seeds.by_seed(), seeds.by_kind()) if rows]
    scorer = [f"Scorer: {run.task.scorer}"] if run.task.scorer else []
    return "\n".join(["\n\n".join(tables), *seeds.baseline_warnings, *seeds.notes, *scorer])


def format_score(score: float | None) -> str:
    return "" if score is None else f"{score:.2f}"


def _on(scored: ScoredSplit, name: str) -> str:
    return name if scored.split == "dev" else f"{scored.split} {name}"
