"""The ways in which an encoder and its heads can be built. The defaults are the usual ones."""

from __future__ import annotations

from typing import NamedTuple


class Relative(NamedTuple):
    """Attention scores a token against an embedding of its distance from another."""

    longest: int  # greater distances share the outermost embedding
    buckets: int  # if any: this many embeddings each way, ever coarser over the outer half
    terms: tuple[str, ...]  # c2p is a query against a distance, and p2c a key against one
    normed: bool
    shares_projections: bool  # distances go through the tokens' own query and key layers


class Rotary(NamedTuple):
    """Queries and keys are rotated by position, and most layers see only nearby tokens."""

    global_every: int
    global_base: float
    local_base: float
    reach: int  # how far a local layer sees, each way


class Convolution(NamedTuple):
    """A convolution over the embeddings, added to the first layer's output."""

    width: int
    activation: str


class Design(NamedTuple):
    # Embeddings
    projected_from: int | None = None  # their own width, if a dense layer follows them
    first_position: int = 0
    learnt_positions: bool = True
    task_types: int = 0

    # Layers
    attention: Relative | Rotary | None = None
    convolution: Convolution | None = None
    shared_layers: bool = False
    norm_first: bool = False  # LayerNorm stands before each block, and once after the last
    gated: bool = False
    biases: bool = True
    fused_qkv: bool = False  # query, key and value are stored as one matrix

    # Heads
    pooler_activation: str = "tanh"
    mean_pooling: bool = False
    transform_activation: str | None = None  # in the masked head, if not the layers' own
    transform_in_every_head: bool = False  # it then takes the pooler's place too
    next_sentence: bool = False  # BERT has this head, but most of its successors do not
