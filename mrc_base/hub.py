"""Files of a model on the Hugging Face hub. The network is used only for what is not cached."""

from __future__ import annotations

import re
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence

from mrc_base.errors import UserError
from mrc_base.log import log
from mrc_base.weight_files import PYTORCH_NAMES, SAFETENSORS_NAMES, shard_names

_WEIGHT_NAMES = (*SAFETENSORS_NAMES, *PYTORCH_NAMES)
_TIMEOUT_SECONDS = 20
_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@\w[\w.-]*(/\w[\w.-]*)*)?", re.ASCII)


def is_hub_name(name: str) -> bool:
    """NAME or OWNER/NAME, with @REVISION after it for a branch, a tag or a commit."""
    return _NAME.fullmatch(name) is not None


def fetch_files(
    name: str, needed: Sequence[Sequence[str]], optional: Sequence[str]
) -> dict[str, Path]:
    """Those of the named files that the model has, by name. It needs one of each of `needed`."""
    files = [*optional, *(file for choices in needed for file in choices)]
    cached = _cached(name, files)
    if all(cached.keys() & set(choices) for choices in needed):
        return cached
    # Needed files are fetched last, so that having them means having the optional ones too.
    offered = _list_files(name)
    return {file: _download(name, file) for file in files if file in offered}


def fetch_weights(name: str) -> Path:
    """The model's weights in one format, safetensors for choice."""
    for weights in _cached(name, _WEIGHT_NAMES).values():
        if all(weights.with_name(shard).is_file() for shard in shard_names(weights)):
            return weights
    offered = _list_files(name)
    best = next((file for file in _WEIGHT_NAMES if file in offered), None)
    if best is None:
        raise UserError(f"{name}: has neither {SAFETENSORS_NAMES[0]} nor {PYTORCH_NAMES[0]}")
    log.info(f"Downloading the weights of {name}")
    weights = _download(name, best)
    for shard in shard_names(weights):
        _download(name, shard)
    return weights


def _located(name: str) -> tuple[str, str | None]:
    repository, _, revision = name.partition("@")
    return repository, revision or None


def _cached(name: str, files: Sequence[str]) -> dict[str, Path]:
    from huggingface_hub import try_to_load_from_cache

    repository, revision = _located(name)
    with _explained(name):
        found = {
            file: try_to_load_from_cache(repository, file, revision=revision) for file in files
        }
    return {file: Path(path) for file, path in found.items() if isinstance(path, str)}


def _list_files(name: str) -> set[str]:
    from huggingface_hub import model_info

    repository, revision = _located(name)
    with _explained(name):
        about = model_info(repository, revision=revision, timeout=_TIMEOUT_SECONDS)
    return {file.rfilename for file in about.siblings or []}


def _download(name: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    repository, revision = _located(name)
    with _explained(name):
        return Path(hf_hub_download(repository, file, revision=revision))


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's errors share no base class from release to release
        response = getattr(error, "response", None)
        status = getattr(response, "status_code", None)
        code = getattr(response, "headers", {}).get("X-Error-Code")
        repository, revision = _located(name)
        if code == "GatedRepo":
            raise UserError(
                f"{name}: is a gated model. Accept its terms at https://huggingface.co/"
                f"{repository}, then set HF_TOKEN to a token of that account."
            ) from None
        if code == "RevisionNotFound":
            raise UserError(
                f"{name}: {repository} has no branch, tag or commit {revision or 'main'!r}"
            ) from None
        if status in (401, 403, 404):
            raise UserError(
                f"{name}: is neither a folder here nor a model on the hub (HTTP {status}). "
                "Check the spelling; a private model needs HF_TOKEN."
            ) from None
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise UserError(
            f"{name}: is not a folder here, and fetching it from the hub failed ({cause}). "
            "Check the name and the network, set HF_ENDPOINT to a mirror, or give a folder."
        ) from None
