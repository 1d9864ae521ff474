"""Find the files that hold a model's weights.

Weights go by one path: a single file, the index of several shards, or the prefix of a
TensorFlow checkpoint.
"""

from __future__ import annotations

import glob
import re
from pathlib import Path

from mrc_base.errors import UserError
from mrc_base.files import read_json
from mrc_base.log import warn_once

SAFETENSORS = "model.safetensors"
_SHARD_INDEX = ".index.json"
SAFETENSORS_NAMES = (SAFETENSORS, SAFETENSORS + _SHARD_INDEX)
PYTORCH_NAMES = ("pytorch_model.bin", "pytorch_model.bin" + _SHARD_INDEX)


def first_file(folder: Path, *names: str) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)


def weights_at(path: Path) -> Path | None:
    """Find the weights at a folder, a file, or a checkpoint's prefix or any of its files."""
    if path.is_dir():
        # PyTorch's format comes last, because only it needs an extra package.
        return (
            first_file(path, *SAFETENSORS_NAMES)
            or _checkpoint_in(path)
            or first_file(path, *PYTORCH_NAMES)
        )
    stem = re.sub(r"\.(index|meta|data-\d+-of-\d+)$", "", str(path))
    for prefix in (path, Path(stem)):
        if is_checkpoint(prefix):
            return prefix
    return path if path.is_file() else None


def is_checkpoint(prefix: Path) -> bool:
    return Path(f"{prefix}.index").is_file()


def shard_names(weights: Path) -> list[str]:
    """List the files of a shard index. Weights of any other kind have none."""
    if not weights.name.endswith(_SHARD_INDEX):
        return []
    index = read_json(weights)
    weight_map = index.get("weight_map") if isinstance(index, dict) else None
    if not isinstance(weight_map, dict) or not weight_map:
        raise UserError(f'{weights}: has no "weight_map" from tensors to files')
    for name in weight_map.values():
        if not isinstance(name, str) or not name or Path(name).name != name:
            raise UserError(f"{weights}: lists {name!r}, which is not the name of a file beside it")
    return sorted(set(weight_map.values()))


def parts_of(weights: Path) -> list[Path]:
    """List every file that holds some of the tensors, in a fixed order."""
    if is_checkpoint(weights):
        data = sorted(weights.parent.glob(f"{glob.escape(weights.name)}.data-*-of-?????"))
        if not data:
            raise UserError(f"{weights}.index: has no {weights.name}.data-* file beside it")
        return [Path(f"{weights}.index"), *data]
    shards = [weights.with_name(name) for name in shard_names(weights)]
    for shard in shards:
        if not shard.is_file():
            raise UserError(f"{shard}: is missing, though {weights.name} lists it")
    return shards or [weights]


def _checkpoint_in(folder: Path) -> Path | None:
    names = sorted(index.stem for index in folder.glob("[!.]*.index"))
    if not names:
        return None
    latest = _latest_by_state_file(folder)
    if latest in names:
        return folder / str(latest)
    if len(names) > 1:
        raise UserError(
            f"{folder}: holds several checkpoints ({', '.join(names)}). "
            f"Name one, such as {folder / names[-1]}."
        )
    if latest:
        warn_once(f"{folder / 'checkpoint'}: names {latest}, which is absent; using {names[0]}")
    return folder / names[0]


def _latest_by_state_file(folder: Path) -> str | None:
    state = first_file(folder, "checkpoint")
    text = state.read_text(encoding="utf-8", errors="replace") if state else ""
    # Only the last part counts: the rest is often a folder on the machine that trained the model.
    found = re.search(r'^model_checkpoint_path:\s*"(?:.*[/\\])?(.+)"', text, re.MULTILINE)
    return found.group(1) if found else None
