"""Where an export goes. It replaces nothing but the untouched files of an earlier export."""

from __future__ import annotations

import os
import stat
from pathlib import Path
from typing import Any, Mapping

from mrc_base.errors import UserError
from mrc_base.files import PathLike, read_versioned, require_utf_8, write_json
from mrc_base.own_files import OwnFiles, Record, checksums_of
from mrc_base.weight_files import weights_at

MANIFEST = "mrc_export.json"
MANIFEST_FORMAT = 1


class _ExportedFiles(OwnFiles):
    """An export is replaced whole, so its manifest serves as the record."""

    advice = "Choose a new or empty --output_dir."

    def record(self) -> Record:
        manifest = self.folder / MANIFEST
        listed = read_versioned(manifest, MANIFEST_FORMAT).get("files") if manifest.exists() else {}
        return {name: [listed[name]] for name in listed} if isinstance(listed, dict) else {}


def destination(output_dir: PathLike, source: PathLike) -> Path:
    folder, model = _resolved(output_dir), _resolved(source)
    is_on_disk = model.exists() or weights_at(model)  # a checkpoint's prefix is no file
    if is_on_disk and folder in (model, *model.parents):
        raise UserError(f"{output_dir}: holds the model itself. Choose another --output_dir.")
    if folder == Path.cwd() or os.path.ismount(folder):
        raise UserError(
            f"{output_dir}: is the working folder or a mount point, which cannot be replaced at "
            f"one stroke. Name a new folder in it, such as {Path(output_dir, 'export')}."
        )
    require_utf_8(folder, "TensorFlow")
    refuse_to_lose_files(folder)
    if folder.exists() and not folder.stat().st_mode & stat.S_IWUSR:
        raise UserError(f"{output_dir}: is read-only. Choose another --output_dir.")
    return folder


def refuse_to_lose_files(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise UserError(f"{nearest}: is a file, not a folder. Choose another --output_dir.")
    if nearest == folder:
        _ExportedFiles(folder).check(sorted(set(os.listdir(folder)) - {MANIFEST}))


def write_manifest(folder: Path, about: Mapping[str, Any]) -> None:
    files = checksums_of(folder)
    write_json(folder / MANIFEST, {"format": MANIFEST_FORMAT, **about, "files": files})


def _resolved(path: PathLike) -> Path:
    """Through links, so that a link to a folder stays one."""
    return Path(os.path.realpath(os.path.expanduser(path)))
