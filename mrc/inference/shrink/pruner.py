"""Prune a trained encoder in two passes over some windows: rank its units, then cut and refit."""

from __future__ import annotations

import math
from typing import Sequence

import numpy as np

from models.config import BertConfig, LayerSize
from mrc.inference.backends import Arrays
from mrc.inference.shrink.graph import Block, BlockGraph
from mrc.inference.shrink.pruning import Moments, Ranking, allocate, rank_units, refit, sizes_of
from mrc_base.errors import UserError
from mrc_base.progress_bar import progress_bar


class Pruner:
    """Ranks the units once, and can then prune to any size.

    A size counts a block's units: feed-forward neurons, or the columns of all attention heads.
    """

    def __init__(self, graph: BlockGraph, config: BertConfig, batches: Sequence[Arrays]) -> None:
        self._graph, self._config, self._batches = graph, config, batches
        self._blocks = graph.blocks
        self._sizes = [len(self._kernel(block)) for block in self._blocks]
        first = graph.units_and_gradients(batches[0], 0)
        self._unit_costs = np.array(
            [self._unit_cost(block, len(units)) for block, (units, _) in zip(self._blocks, first)]
        )
        self._token_weights: list[list[np.ndarray]] = [[] for _ in self._blocks]
        self._rankings: list[Ranking] = []

    def prune(self, speedup: float, same_width: bool = False) -> tuple[BertConfig, Arrays]:
        """Return a model whose layers need `speedup` times fewer multiplications."""
        self._require_reachable(speedup, same_width)
        self._rankings = self._rankings or self._rank()
        budget = self._cost(self._sizes) / speedup
        if same_width:
            options = map(self._with_width, self._widths())
            sizes = next(each for each in options if self._cost(each) <= budget)
        else:
            sizes = allocate(self._rankings, self._unit_costs, budget)
        layers = [
            LayerSize(columns // self._config.head_size, width)
            for columns, width in zip(sizes[::2], sizes[1::2])
        ]
        return self._config.with_sizes(layers), self._cut_and_refit(sizes)

    # Sizes and their costs

    def _unit_cost(self, block: Block, rows: int) -> float:
        """Count the multiplications that one unit takes for an average token.

        The last layer may compute only some `rows` of the first batch, after its attention.
        """
        lengths = self._batches[0]["input_mask"].sum(axis=1)
        width, share = self._config.hidden_size, min(rows / lengths.sum(), 1)
        if not block.head_size:
            return share * width * (3 if self._config.design.gated else 2)
        every = np.concatenate([batch["input_mask"].sum(axis=1) for batch in self._batches])
        return (3 + share) * width + 2 * np.average(every, weights=every)

    def _cost(self, sizes: Sequence[int]) -> float:
        return float(self._unit_costs @ sizes)

    def _widths(self) -> list[int]:
        """List the widths that every feed-forward block can have, from the largest down."""
        narrowest = min(
            size for block, size in zip(self._blocks, self._sizes) if not block.head_size
        )
        return sizes_of(narrowest, None).tolist()

    def _with_width(self, width: int) -> list[int]:
        return [
            size if block.head_size else width for block, size in zip(self._blocks, self._sizes)
        ]

    def _require_reachable(self, speedup: float, same_width: bool) -> None:
        if same_width and self._config.layer_sizes:
            raise UserError("--same_width needs a model whose layers are all of one size")
        smallest = [
            sizes_of(size, block.head_size)[-1] for block, size in zip(self._blocks, self._sizes)
        ]
        smallest = self._with_width(self._widths()[-1]) if same_width else smallest
        most = self._cost(self._sizes) / self._cost(smallest)
        if speedup > most:
            why = ", since --same_width keeps every attention head" if same_width else ""
            raise UserError(
                f"--speedup is {speedup:g}, and the most for this model is "
                f"{math.floor(10 * most) / 10:g}{why}"
            )

    # The first pass

    def _rank(self) -> list[Ranking]:
        moments = [self._moments() for _ in self._blocks]
        width = self._config.hidden_size
        fishers = np.zeros((len(self._blocks), width, width), np.float32)
        with progress_bar("measuring", len(self._batches), "batch") as bar:
            for number, batch in enumerate(self._batches):
                found = self._graph.units_and_gradients(batch, number)
                for index, (units, gradients) in enumerate(found):
                    # Tokens count by their effect on the predictions, which for most is slight.
                    weights = np.linalg.norm(gradients, axis=1)
                    self._token_weights[index].append(weights)
                    moments[index].add(weights, units)
                    fishers[index] += gradients.T @ gradients
                bar.update()
        if not np.isfinite(fishers).all():
            raise UserError("the model computes NaN or infinity: its weights are damaged")
        rankings = []
        with progress_bar("ranking", len(self._blocks), "block") as bar:
            for block, own, fisher in zip(self._blocks, moments, fishers):
                kernel = self._kernel(block)
                rankings.append(rank_units(own.covariance(), kernel, fisher, block.head_size))
                bar.update()
        return rankings

    # The second pass

    def _cut_and_refit(self, sizes: Sequence[int]) -> Arrays:
        """Fit each block, from the first, so that its total is the unpruned model's.

        A block gets the pruned model's input, so it also repairs the error of those below it.
        """
        weights = dict(self._graph.weights)
        originals: list[np.ndarray | None] = [None] * len(self._batches)
        pruned = list(originals)
        with progress_bar("refitting", len(self._blocks), "block") as bar:
            for index, block in enumerate(self._blocks):
                kept, moments, inputs = (
                    self._rankings[index].kept(sizes[index]),
                    self._moments(),
                    [],
                )
                for number, batch in enumerate(self._batches):
                    [target] = self._graph.resume(index, [block.total], batch, originals[number])
                    fetches = [block.units, block.residual]
                    units, residual = self._graph.resume(index, fetches, batch, pruned[number])
                    originals[number], units = target, units.take(kept, axis=1)
                    moments.add(self._token_weights[index][number], units, target - residual)
                    inputs.append((units, residual))
                kernel, bias = refit(moments, self._kernel(block)[kept])
                pruned = [residual + units @ kernel + bias for units, residual in inputs]
                weights.update(self._cut_source(block, kept))
                weights[f"{block.projection}kernel"] = kernel
                if self._config.design.biases:
                    weights[f"{block.projection}bias"] = bias
                bar.update()
        return weights

    def _cut_source(self, block: Block, kept: np.ndarray) -> Arrays:
        """Keep the outputs that make these units. A matrix may hold several sets of them."""
        count = len(self._kernel(block))
        return {
            name: x.reshape(*x.shape[:-1], -1, count)[..., kept].reshape(*x.shape[:-1], -1)
            for name, x in self._graph.weights.items()
            if name.startswith(block.source)
        }

    def _kernel(self, block: Block) -> np.ndarray:
        return self._graph.weights[f"{block.projection}kernel"]

    def _moments(self) -> Moments:
        return Moments(centred=self._config.design.biases)
