"""Tell HDF5 shards from text, and one corpus from another, without h5py or numpy."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Sequence

from mrc_base.errors import UserError
from mrc_base.files import sha256_of

_MAGIC = b"\x89HDF\r\n\x1a\n"
_SUFFIXES = (".hdf5", ".h5")  # so that a damaged shard is refused, and not passed over
_SAMPLES, _SAMPLE_BYTES = 16, 1 << 18


def find_shards(paths: Sequence[str]) -> list[Path]:
    """The shards that `paths` name, as files or as folders. Text has none."""
    found = {path: _shards_at(Path(path)) for path in paths}
    others = [path for path, shards in found.items() if not shards]
    if others and len(others) < len(found):
        raise UserError(f"{others[0]}: is no HDF5 shard, and shards cannot be mixed with text")
    return [shard for path in paths for shard in found[path]]


def origin_of(paths: Sequence[str]) -> str:
    """A short name for the content of these files, in whatever order."""
    return hashlib.sha256("".join(sorted(map(fingerprint_of, paths))).encode()).hexdigest()[:8]


def fingerprint_of(path: str) -> str:
    """Shards are too large to read at each start, so 4 MiB spread over each stand for it."""
    shards = _shards_at(Path(path))
    if not shards:
        return sha256_of(path)
    digest = hashlib.sha256()
    for shard in shards:
        try:
            size = shard.stat().st_size
            digest.update(f"{size}\n".encode())
            with shard.open("rb") as file:
                last = max(0, size - _SAMPLE_BYTES)
                for sample in range(min(_SAMPLES, size // _SAMPLE_BYTES + 1)):
                    file.seek(max(file.tell(), last * sample // (_SAMPLES - 1)))
                    digest.update(file.read(_SAMPLE_BYTES))
        except OSError as error:
            raise UserError(f"{shard}: cannot be read: {error.strerror}") from None
    return digest.hexdigest()


def _shards_at(path: Path) -> list[Path]:
    try:
        if not path.is_dir():
            return [path] if _is_shard(path) else []
        visible = (each for each in path.iterdir() if not each.name.startswith("."))
        shards = sorted(filter(_is_shard, visible))
    except OSError as error:
        raise UserError(f"{error.filename or path}: cannot be read: {error.strerror}") from None
    if not shards:
        raise UserError(f"{path}: holds no HDF5 shards. For text, name the files: {path}/*.txt")
    return shards


def _is_shard(path: Path) -> bool:
    if path.suffix in _SUFFIXES:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC
