"""Download one file so that it is either right or absent."""

from __future__ import annotations

import os
from http.client import HTTPException, InvalidURL
from pathlib import Path
from typing import Iterator
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

from tqdm import tqdm

from mrc_base.errors import UserError
from mrc_base.files import atomic_path
from preprocess.published import blob_hash

PATIENCE_SECONDS = 60
_BLOCK_BYTES = 1 << 16


def is_there(target: Path, expected_hash: str) -> bool:
    """Whether the published file is. We store no other, so any other is the user's: that stops."""
    if not os.path.lexists(target):
        return False
    if target.is_file() and blob_hash(target.read_bytes()) == expected_hash:
        return True
    raise UserError(
        f"{target}: is not the published file, and would be lost. "
        "Choose another --data_dir, or move it."
    )


def fetch(url: str, target: Path, expected_hash: str) -> None:
    try:
        with atomic_path(target) as draft:
            draft.write_bytes(_verified_content(url, expected_hash))
            is_there(target, expected_hash)  # a file may have come meanwhile
    except OSError as error:
        raise UserError(
            f"{target}: cannot be stored: {error.strerror}. Choose another --data_dir."
        ) from None


def _verified_content(url: str, expected_hash: str) -> bytes:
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
    with urlopen(url, timeout=PATIENCE_SECONDS) as response:
        name = url.rsplit("/", 1)[-1]
        with tqdm(desc=name, total=response.length, unit="B", unit_scale=True) as progress:
            for block in iter(lambda: response.read(_BLOCK_BYTES), b""):
                progress.update(len(block))
                yield block
        # http.client takes an early end in silence; `length` is what it still expected.
        if response.length:
            raise ConnectionError(f"the connection was cut {response.length} bytes before the end")
