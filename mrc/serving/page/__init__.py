"""The page at /, on which to try the model."""

from __future__ import annotations

from pathlib import Path
from typing import cast

from mrc.experiments.html.page import Html, Section, notice, page, remark, tag
from mrc.serving.contracts import (
    ClassifyContract,
    Contract,
    DefaultContract,
    Fields,
    ReadingContract,
)

_HERE = Path(__file__).parent
_SCRIPTS = [_HERE / name for name in ("cards.js", "messages.js", "page.js")]
_LABELS = {"context": "Passage", "passage": "Passage"}


def try_it_page(contract: Contract, has_token: bool) -> str:
    """Make the page. Anyone may fetch it, so it names neither the model nor a document."""
    token = _field("Token", "input", True, id="token", type="password")
    actions = [
        tag("button", "Ask", id="ask"),
        tag("button", "Cancel", id="cancel", type="button", hidden=""),
        tag("span", id="progress", role="status"),
    ]
    form = tag(
        "form",
        token if has_token else None,
        _fields(contract),
        tag("div", actions, class_="actions"),
        class_="card",
        data_contract=contract.name,
    )
    has_documents = contract.documents is not None
    content = [
        tag("noscript", notice("This page needs JavaScript. Turn it on, and reload the page.")),
        form,
        tag("div", id="caution") if has_documents else None,
        tag("div", id="results", aria_live="polite"),
        tag("div", id="skipped") if has_documents else None,
    ]
    section = Section("Try it", content, [_HERE / "page.css"], _SCRIPTS)
    description = tag("a", "OpenAPI description", href="openapi.json")
    lead = remark("Programs post to this address, as the ", description, " says.")
    title = contract.name.replace("-", " ").replace("multi ", "multi-").capitalize()
    return page(title, lead, [section], served=True)


def _fields(contract: Contract) -> list[Html]:
    """Make a field for each input of the contract's example, in the order of reading."""
    example = contract.example
    if isinstance(example, str):
        fields = [_field("Text", "textarea", True, id="text", placeholder=example)]
        if isinstance(contract, (ClassifyContract, DefaultContract)):
            label = "Second text, if the model takes two"
            fields.append(_field(label, "textarea", False, id="second"))
        return fields
    # With documents, the question is all that most people fill in.
    first = ("question",) if contract.documents is not None else tuple(_LABELS)
    names = sorted(example, key=lambda name: name not in first)
    return [_input_field(contract, name, example[name]) for name in names]


def _input_field(contract: Contract, name: str, example: str | list[str]) -> Html:
    """Make the field whose value page.js sends as the input `name`."""
    label = _LABELS.get(name, name.replace("_", " ").capitalize())
    required = cast("type[Fields]", contract.Inputs).model_fields[name].is_required()
    own = {"id": "text" if name in _LABELS else name, "data_input": name}
    if not isinstance(example, str):
        label, lines = f"{label}, one on each line", "\n".join(example)
        return _field(label, "textarea", required, placeholder=lines, data_list="", **own)
    if name in _LABELS and contract.documents is not None:
        required, example = False, "Leave this empty to ask the server's documents."
    elif name in _LABELS and isinstance(contract, ReadingContract):
        required = True  # only documents could stand in for it
    if not required:
        label += " (optional)"
    element = "textarea" if name in _LABELS else "input"
    return _field(label, element, required, placeholder=example, **own)


def _field(label: str, element: str, required: bool, **attributes: str) -> Html:
    control = tag(element, dir="auto", required="" if required else None, **attributes)
    return tag("label", tag("span", label), control)
