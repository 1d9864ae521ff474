"""The page at /, on which to try the model."""

from __future__ import annotations

from pathlib import Path

from mrc.experiments.html.page import Html, Section, page, remark, tag
from mrc.serving.contracts import Contract, DefaultContract

_HERE = Path(__file__).parent


def try_it_page(contract: Contract, has_token: bool) -> str:
    """Make the page. Anyone may fetch it, so it names neither the model nor a document."""
    token = _field("Token", "input", id="token", type="password", required="")
    form = tag(
        "form",
        token if has_token else None,
        _fields(contract),
        tag("button", "Ask"),
        class_="card",
        data_contract=contract.name,
    )
    content = [form, tag("div", id="results", aria_live="polite")]
    section = Section("Try it", content, [_HERE / "page.css"], [_HERE / "page.js"])
    description = tag("a", "OpenAPI description", href="openapi.json")
    lead = remark("Programs post to this address, as the ", description, " says.")
    return page(contract.name.replace("-", " ").capitalize(), lead, [section], served=True)


def _fields(contract: Contract) -> list[Html]:
    example = contract.example
    if isinstance(example, str):
        fields = [_field("Text", "textarea", id="text", placeholder=example, required="")]
        if isinstance(contract, DefaultContract):
            fields.append(_field("Second text, if the task takes two", "textarea", id="second"))
        return fields
    if contract.documents is None:
        passage = _field(
            "Passage", "textarea", id="text", placeholder=example["context"], required=""
        )
    else:
        hint = "Leave this empty to ask the server's documents."
        passage = _field("Passage", "textarea", id="text", placeholder=hint)
    return [
        passage,
        _field("Question", "input", id="question", placeholder=example["question"], required=""),
    ]


def _field(label: str, element: str, **attributes: str) -> Html:
    return tag("label", label, tag(element, dir="auto", **attributes))
