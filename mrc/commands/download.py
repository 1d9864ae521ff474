"""Fetch a task's published data set to where `train` looks for it."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import Iterator

from mrc.commands.console import show
from mrc.commands.flags import add_flag
from mrc.registry import TASK
from mrc_base.errors import UserError
from mrc_base.files import atomic_path
from mrc_base.log import log
from preprocess.published import PUBLISHED, PUBLISHER, RESTRICTIONS, blob_hash, download_folder

TIMEOUT_SECONDS = 60
_BLOCK_BYTES = 1 << 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flag(parser, "task", TASK._replace(help=f"the data set: {', '.join(PUBLISHED)}"))
    parser.add_argument(
        "--data_dir", default="data", help="the files go in DATA_DIR/TASK (default: data)"
    )
    parser.add_argument(
        "--mirror",
        default=PUBLISHER,
        metavar="URL",
        help=f"download from this address instead of {PUBLISHER}",
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.task not in PUBLISHED:
        raise UserError(
            f"--task {arguments.task} has no published data: give `train` your own with "
            f"--train_file and --dev_file. These tasks have some: {', '.join(PUBLISHED)}."
        )
    if not arguments.mirror.lower().startswith(("https://", "http://")):
        raise UserError(f"--mirror {arguments.mirror}: must begin with https:// or http://")
    if arguments.task in RESTRICTIONS:
        log.warning(RESTRICTIONS[arguments.task])
    folder = download_folder(arguments.task, arguments.data_dir)
    files = {folder / file.name: file for file in PUBLISHED[arguments.task].values()}
    present = [target for target, file in files.items() if is_downloaded(target, file.blob_hash)]
    for target, file in files.items():
        if target in present:
            log.info("%s is already there", target)
        else:
            fetch(f"{arguments.mirror.rstrip('/')}/{file.address}", target, file.blob_hash)
        show(str(target))
    return 0


def is_downloaded(target: Path, expected_hash: str) -> bool:
    """Whether the published file is there. Any other file is the user's, and is an error."""
    if not os.path.lexists(target):
        return False
    if target.is_file() and blob_hash(target.read_bytes()) == expected_hash:
        return True
    raise UserError(
        f"{target}: is not the published file, and would be lost. "
        "Choose another --data_dir, or move it."
    )


def fetch(url: str, target: Path, expected_hash: str) -> None:
    """Download one file atomically, and keep it only if its hash is right."""
    try:
        with atomic_path(target) as draft:
            draft.write_bytes(_verified_content(url, expected_hash))
            is_downloaded(target, expected_hash)  # a file may have come meanwhile
    except OSError as error:
        raise UserError(
            f"{target}: cannot be stored: {error.strerror}. Choose another --data_dir."
        ) from None


def _verified_content(url: str, expected_hash: str) -> bytes:
    from http.client import HTTPException, InvalidURL
    from urllib.error import HTTPError, URLError

    try:
        content = b"".join(_blocks(url))
    except HTTPError as error:
        raise UserError(
            f"{url}: the server answered {error.code} {error.reason}. Try another --mirror."
        ) from None
    except URLError as error:
        raise UserError(
            f"{url}: cannot be reached: {error.reason}. Check the network, or give a --mirror."
        ) from None
    except (InvalidURL, ValueError) as error:
        raise UserError(f"{url}: not a valid address: {error}") from None
    except (OSError, HTTPException) as error:
        raise UserError(f"{url}: the transfer failed: {error}. Run the command again.") from None
    if blob_hash(content) != expected_hash:
        raise UserError(
            f"{url}: not the published file: its hash is {blob_hash(content)}, not "
            f"{expected_hash}. Nothing was kept. Try another --mirror."
        )
    return content


def _blocks(url: str) -> Iterator[bytes]:
    from urllib.request import urlopen  # --help imports this module, and these are slow to import

    from tqdm import tqdm

    with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
        name = url.rsplit("/", 1)[-1]
        with tqdm(desc=name, total=response.length, unit="B", unit_scale=True) as progress:
            for block in iter(lambda: response.read(_BLOCK_BYTES), b""):
                progress.update(len(block))
                yield block
        # http.client takes an early end in silence; `length` is what it still expected.
        if response.length:
            raise ConnectionError(f"the connection was cut {response.length} bytes before the end")
