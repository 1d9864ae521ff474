"""Read what pip has recorded about this environment."""

from __future__ import annotations

import csv
import json
import sys
from pathlib import Path, PurePosixPath

from mrc_base.errors import UserError
from mrc_base.files import JsonObject

if sys.version_info >= (3, 8):
    from importlib import metadata
else:
    import importlib_metadata as metadata


def package(name: str) -> metadata.Distribution | None:
    try:
        return metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return None


def find_tensorflow() -> metadata.Distribution | None:
    names = ("tensorflow", "tensorflow-gpu", "tensorflow-cpu")
    return next(filter(None, map(package, names)), None)


def tensorflow() -> metadata.Distribution:
    found = find_tensorflow()
    if not found:
        raise UserError("there is no TensorFlow to build Horovod for: pip install tensorflow")
    return found


def origin(name: str) -> JsonObject:
    """Read where a package came from, if that was a folder, a file or a repository."""
    found = package(name)
    return dict(json.loads((found and found.read_text("direct_url.json")) or "{}"))


def horovod_key() -> str:
    """Return the name of the folder that Horovod's wheel was installed from, if any."""
    return PurePosixPath(origin("horovod").get("url", "")).parent.name


def is_whole(found: metadata.Distribution) -> bool:
    """Whether each file has its recorded size. Hashing gigabytes would take too long."""
    records = csv.reader((found.read_text("RECORD") or "").splitlines())
    sizes = {Path(str(found.locate_file(name))): size for name, _, size in records if size}
    return all(path.is_file() and path.stat().st_size == int(size) for path, size in sizes.items())
