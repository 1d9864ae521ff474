"""Self-attention, in one file for each kind of position encoding."""

from __future__ import annotations

from models.attention.plain import Attention
from models.attention.relative import RelativeAttention
from models.attention.rotary import RotaryAttention
from models.config import BertConfig
from models.families.design import Relative, Rotary
from models.layers import Mode
from models.packing import Packing


def attention_for(packing: Packing, config: BertConfig, heads: int, mode: Mode) -> Attention:
    kind = config.design.attention
    if isinstance(kind, Relative):
        return RelativeAttention(packing, config, heads, kind, mode)
    if isinstance(kind, Rotary):
        return RotaryAttention(packing, config, heads, kind)
    return Attention(packing, config, heads)
