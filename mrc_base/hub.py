"""Fetch a model's files from the Hugging Face hub, unless they are cached."""

from __future__ import annotations

import re
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator, Mapping, NamedTuple, Sequence
from urllib.parse import urlsplit

from mrc_base.errors import UserError
from mrc_base.files import read_json, write_json
from mrc_base.log import log, warn_once
from mrc_base.weight_files import PYTORCH_NAMES, SAFETENSORS_NAMES, shard_names

_WEIGHT_NAMES = (*SAFETENSORS_NAMES, *PYTORCH_NAMES)
_TIMEOUT_SECONDS = 20
_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@\w[\w.-]*(/\w[\w.-]*)*)?", re.ASCII)


def is_hub_name(name: str) -> bool:
    """Check for NAME or OWNER/NAME, with an optional @REVISION: a branch, tag or commit."""
    return _NAME.fullmatch(name) is not None


class _Source(NamedTuple):
    name: str  # as the user gave it
    repository: str
    revision: str | None

    @classmethod
    def of(cls, name: str, commit: str | None = None) -> _Source:
        repository, _, revision = name.partition("@")
        return cls(name, repository, commit or revision or None)


def fetch_files(
    name: str, needed: Sequence[Sequence[str]], optional: Sequence[str]
) -> dict[str, Path]:
    """Fetch the named files that the model has. It must have one of each group in `needed`."""
    files = [*optional, *(file for choices in needed for file in choices)]
    cached = _cached(_Source.of(name), files)
    if not all(cached.keys() & set(choices) for choices in needed):
        return _fetch_rest(_Source.of(name), files, {})
    snapshot = next(iter(cached.values())).parent
    with suppress(UserError):  # there is no record, if another program filled the cache
        if cached.keys() >= set(files) & set(read_json(_record_of(snapshot))):
            return cached
    try:
        # The cached commit, not the newest: runs may be under way on its weights.
        return _fetch_rest(_Source.of(name, snapshot.name), files, cached)
    except UserError:
        warn_once(
            f"{name}: using the cached {', '.join(cached)}. The hub could not be reached or the "
            "cache written, so any other file of the model, such as its added tokens, is missed. "
            "One run with the network and a writable cache settles this."
        )
        return cached


def fetch_weights(name: str, commit: str | None = None) -> Path:
    """Fetch the model's weights in one format, preferring safetensors."""
    source = _Source.of(name, commit)
    for weights in _cached(source, _WEIGHT_NAMES).values():
        if all(weights.with_name(shard).is_file() for shard in shard_names(weights)):
            return weights
    offered = _list_files(source)
    best = next((file for file in _WEIGHT_NAMES if file in offered), None)
    if best is None:
        raise UserError(f"{name}: has neither {SAFETENSORS_NAMES[0]} nor {PYTORCH_NAMES[0]}")
    log.info(f"Downloading the weights of {name}")
    weights = _download(source, best)
    for shard in shard_names(weights):
        _download(source, shard)
    return weights


def _fetch_rest(source: _Source, files: Sequence[str], held: Mapping[str, Path]) -> dict[str, Path]:
    offered = _list_files(source)
    found = {file: held.get(file) or _download(source, file) for file in files if file in offered}
    for snapshot in {path.parent for path in found.values()}:
        with suppress(OSError, UserError):  # the cache may be read-only
            write_json(_record_of(snapshot), sorted(offered))
    return found


def _record_of(snapshot: Path) -> Path:
    """Locate our list of a commit's files. The hub's tools allow no extra file in snapshots/."""
    return snapshot.parent.with_name(".run-mrc") / f"{snapshot.name}.json"


def _cached(source: _Source, files: Sequence[str]) -> dict[str, Path]:
    from huggingface_hub import try_to_load_from_cache

    _, repository, revision = source
    with _as_user_error(source):
        found = {
            file: try_to_load_from_cache(repository, file, revision=revision) for file in files
        }
    return {file: Path(path) for file, path in found.items() if isinstance(path, str)}


def _list_files(source: _Source) -> set[str]:
    from huggingface_hub import constants, model_info

    with _as_user_error(source):
        if constants.HF_HUB_OFFLINE:  # the model_info of Python 3.7's release does not look
            raise ConnectionError("HF_HUB_OFFLINE is set")
        about = model_info(source.repository, revision=source.revision, timeout=_TIMEOUT_SECONDS)
    return {file.rfilename for file in about.siblings or []}


def _download(source: _Source, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    with _as_user_error(source):
        return Path(hf_hub_download(source.repository, file, revision=source.revision))


@contextmanager
def _as_user_error(source: _Source) -> Iterator[None]:
    name, repository, revision = source
    try:
        yield
    except Exception as error:  # the hub's errors share no base class from release to release
        response = getattr(error, "response", None)
        if response is None:  # a download that is refused is reported as a file not in the cache
            response = getattr(error.__cause__, "response", None)
        status = getattr(response, "status_code", None)
        code = getattr(response, "headers", {}).get("X-Error-Code")
        if code == "GatedRepo":
            raise UserError(
                f"{name}: is a gated model. Accept its terms at https://huggingface.co/"
                f"{repository}, then set HF_TOKEN to a token of that account."
            ) from None
        if code == "RevisionNotFound":
            raise UserError(
                f"{name}: {repository} has no branch, tag or commit {revision or 'main'!r}"
            ) from None
        if status == 403:
            host = urlsplit(str(getattr(response, "url", ""))).hostname or "the hub"
            raise UserError(
                f"{name}: is not a folder here, and {host} refused access to it (HTTP 403). A "
                "mirror or proxy may not offer this model, or HF_TOKEN may lack the right to read "
                "it. Set HF_ENDPOINT to a hub that has it, or give a folder."
            ) from None
        if status in (401, 404):
            raise UserError(
                f"{name}: is neither a folder here nor a model on the hub (HTTP {status}). "
                "Check the spelling; a private model needs HF_TOKEN."
            ) from None
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise UserError(
            f"{name}: is not a folder here, and fetching it from the hub failed ({cause}). "
            "Check the name and the network, set HF_ENDPOINT to a mirror, or give a folder."
        ) from None
