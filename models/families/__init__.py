"""The families of encoders. Each file says, as data, how one differs from BERT."""

from models.families import albert, bert, deberta, distilbert, electra, ernie, modernbert, roberta
from models.families.family import Family
from mrc_base.registry import Registry


def _family(item: object) -> Family:
    if not isinstance(item, Family):
        raise TypeError(f"{item!r} is not a Family")
    return item


FAMILIES: Registry[Family] = Registry("run_mrc.families", _family)  # by model_type

for _module in (bert, distilbert, roberta, electra, ernie, albert, deberta, modernbert):
    for _model_type in _module.FAMILY.classes:
        FAMILIES.register(_model_type, _module.FAMILY)

BUILT_IN_FAMILIES = frozenset(FAMILIES.registered)
