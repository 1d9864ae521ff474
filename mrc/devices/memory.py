"""Estimate how many windows a compiled training step can hold in a device's memory."""

from __future__ import annotations

from models.config import BertConfig

_USABLE_SHARE = 0.8  # the rest is for fragmentation, workspaces and the head
_BYTES_PER_WEIGHT = 24  # itself, two slots, its gradient, their running sum, and temporary copies


def windows_that_fit(config: BertConfig, length: int, precision: str, memory: int) -> int:
    """Return at least 1. An estimate that is too high costs only one more compilation."""
    width, layers = config.hidden_size, config.num_hidden_layers
    inner = config.intermediate_size * (2 if config.design.gated else 1)
    weights = config.vocab_size * config.embedding_size + layers * (4 * width + 2 * inner) * width
    spare = _USABLE_SHARE * memory - _BYTES_PER_WEIGHT * weights
    return max(1, int(spare // bytes_per_window(config, length, precision)))


def bytes_per_window(config: BertConfig, length: int, precision: str) -> int:
    """Count what each layer keeps for the backward pass, and two layers' worth of temporaries."""
    size = 4 if precision == "float32" else 2
    inner = config.intermediate_size * (2 if config.design.gated else 1)
    dense = 8 * config.hidden_size + 2 * inner
    attention = 2 * config.num_attention_heads * length  # its weights, before and after dropout
    normed = 2 * config.hidden_size  # always in float32
    return (config.num_hidden_layers + 2) * length * (size * (dense + attention) + 4 * normed)
