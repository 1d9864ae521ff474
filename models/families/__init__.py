"""The families of encoders. Each file says, as data, how one differs from BERT."""

from __future__ import annotations

from models.families import albert, bert, deberta, distilbert, electra, ernie, modernbert, roberta
from models.families.family import Family

FAMILIES = (
    bert.FAMILY,
    distilbert.FAMILY,
    roberta.FAMILY,
    electra.FAMILY,
    ernie.FAMILY,
    albert.FAMILY,
    deberta.FAMILY,
    modernbert.FAMILY,
)
BY_MODEL_TYPE: dict[str, Family] = {kind: each for each in FAMILIES for kind in each.classes}
