import pytest

MANY = 1000
WRONG = [
    *([item] * MANY for item in (0, None, True, [], {}, [0], {"a": 0})),
    ["right", 0] * MANY,
    dict.fromkeys(map(str, range(MANY)), 0),
]


@pytest.mark.parametrize(
    "tag",
    [
        "question-answering",
        "text-classification",
        "token-classification",
        "fill-mask",
        "multiple-choice",
        "multi-span-question-answering",
    ],
)
def test_wrong_items_in_any_field_make_few_errors(tag):
    from pydantic import ValidationError

    from mrc.serving.app import _body_type
    from mrc.serving.contracts import CONTRACTS

    contract = CONTRACTS[tag]
    body_type = _body_type(contract)
    models = body_type.model_json_schema()["$defs"].values()
    names = {name for model in models for name in model["properties"]}
    assert names >= set(contract.Parameters.model_fields)
    for wrong in WRONG:
        parts = [wrong, *({name: wrong} for name in names)]
        bodies = [{"inputs": part} for part in parts]
        bodies += [{"inputs": contract.example, "parameters": part} for part in parts]
        for body in [wrong, *bodies]:
            with pytest.raises(ValidationError) as refusal:
                body_type.model_validate(body)
            assert (
                refusal.value.error_count() <= 6
            )  # four unknown, and two missing or "not a string"
