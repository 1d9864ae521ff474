"""Horovod's source, through pip, so that the user's mirror and certificates serve."""

from __future__ import annotations

import tarfile
from pathlib import Path
from typing import Mapping

from mrc.horovod_build.steps import PIP, Steps

VERSION = "0.28.1"
SHA256 = "92a43f5a94c43907a56805bad15f19700c62ffc83b7ca483f9e104e229f67ef0"


def fetch_source(folder: Path, steps: Steps, variables: Mapping[str, str] | None = None) -> Path:
    # pip runs the setup.py of what it downloads. Given the hash, it checks that first.
    wanted = folder / "source.txt"
    wanted.write_text(f"horovod=={VERSION} --hash=sha256:{SHA256}\n", "ascii")
    steps.run(
        "fetch Horovod's source",
        *(*PIP, "download", "--require-hashes", "--requirement", wanted, "--dest", folder),
        *("--no-deps", "--no-binary", "horovod", "--no-build-isolation"),
        variables=variables,
    )
    with tarfile.open(folder / f"horovod-{VERSION}.tar.gz") as archive:
        archive.extraction_filter = lambda member, _: member  # the hash vouches for it
        archive.extractall(folder)
    return folder / f"horovod-{VERSION}"
