"""The published data sets: where each file comes from, and where it is looked for."""

from __future__ import annotations

import hashlib
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from mrc_base.errors import UserError
from mrc_base.files import PathLike

PUBLISHER = "https://raw.githubusercontent.com"

_DRCD = "DRCKnowledgeTeam/DRCD/b944790de5af02c5fbb7cd9cb1473d27d169eebf"
_CMRC = "ymcui/cmrc2018/c0eb1b6ba219847457e6af3180da722bbeb656af/squad-style-data"
_SQUAD = "rajpurkar/SQuAD-explorer/eee5fdbf62f8613a7812b03419e6b29617b74fd1/dataset"
_C3 = "nlpdata/c3/1f41682ebb684d63afe7c583c8f38e137fc8a826/data"
_MULTISPANQA = (
    "haonan-li/MultiSpanQA/39f1c2550aabb1b2a0eb7058f641026e9f044956/data/MultiSpanQA_data"
)

_LARGEST_FILE = 64 << 20  # SQuAD 2.0's training file has 42 MB
_CLASSIC_FOLDER = Path("origin_data", "DRCD")  # where old command lines keep the data


class PublishedFile(NamedTuple):
    address: str  # repository/commit/path, under the publisher or a mirror
    blob_hash: str  # what `git hash-object` prints for the file

    @property
    def name(self) -> str:
        return PurePosixPath(self.address).name


# Each file is under the name of its split. Where a split has several, that is "split/part".
PUBLISHED: dict[str, dict[str, PublishedFile]] = {
    "drcd": {
        "train": PublishedFile(
            f"{_DRCD}/DRCD_training.json", "35480d22ed6449adeb1bece5ae27d0889bf8b7af"
        ),
        "dev": PublishedFile(f"{_DRCD}/DRCD_dev.json", "daa42e47130e8d5b907b87e75cecc8fb807fd4f5"),
        "test": PublishedFile(
            f"{_DRCD}/DRCD_test.json", "341eda001e27a375f14e6b40976b2492b925eae2"
        ),
    },
    "cmrc2018": {
        "train": PublishedFile(
            f"{_CMRC}/cmrc2018_train.json", "cd56f7d38f6f4a6f92df2616479bbf134a37bebf"
        ),
        "dev": PublishedFile(
            f"{_CMRC}/cmrc2018_dev.json", "94c1f2df14a669b0b7b836665d6339a34df8aa97"
        ),
    },
    "squad": {
        "train": PublishedFile(
            f"{_SQUAD}/train-v1.1.json", "77f1d9a7daee11f7bc293832020f7709f63410ad"
        ),
        "dev": PublishedFile(f"{_SQUAD}/dev-v1.1.json", "e9a3f913ad1468ebe105b891334ca7b0bc0e2510"),
    },
    "squad2": {
        "train": PublishedFile(
            f"{_SQUAD}/train-v2.0.json", "312f804dbf85888fdce3299eaa58d6ec3f0bb6b7"
        ),
        "dev": PublishedFile(f"{_SQUAD}/dev-v2.0.json", "c6fa1a89a12c90b7fbfa8f6fb437cfff27af41ca"),
    },
    "c3": {
        f"{split}/{part}": PublishedFile(f"{_C3}/c3-{part}-{split}.json", pin)
        for split, part, pin in [
            ("train", "d", "6c3a8c25382266b8fd2d012fa66a0163a753f765"),
            ("train", "m", "2cdc3feacd93988c916099a23fd35a80a286f8e1"),
            ("dev", "d", "05f2622cce8aed0df95b8c457c2bcb84f4b5ed7e"),
            ("dev", "m", "32f7aa82d01a23e88d1e37eb21b4289fc008975a"),
            ("test", "d", "df6b54edaf50f8e1bf95ba606b512472bdaeb788"),
            ("test", "m", "fd52154962dd765a4fd381012049435d2706f829"),
        ]
    },
    "multispanqa": {
        "train": PublishedFile(
            f"{_MULTISPANQA}/train.json", "82f1b58f5e32e5e691ce96e0c099119c8be982be"
        ),
        "dev": PublishedFile(
            f"{_MULTISPANQA}/valid.json", "2a1316637b89857d95c180068830f1e7b8d8c051"
        ),
    },
}
RESTRICTIONS = {
    "c3": "C3's licence allows non-commercial research only.",
    "multispanqa": "MultiSpanQA states no licence, so ask its authors what you may do with it.",
}


def blob_hash(content: bytes) -> str:
    """Hash as git does, so that anyone can check our pins against the publisher's repository."""
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def is_published(path: PathLike) -> bool:
    """Check whether the file has the content of a published one, under any name."""
    hashes = {file.blob_hash for files in PUBLISHED.values() for file in files.values()}
    path = Path(path)
    is_candidate = path.is_file() and path.stat().st_size <= _LARGEST_FILE
    return is_candidate and blob_hash(path.read_bytes()) in hashes


def download_folder(task: str, data_dir: PathLike) -> Path:
    return Path(data_dir, task)


def find_published(task: str, data_dir: PathLike) -> dict[str, Path]:
    """Return the task's published files that are on disk, under their keys in `PUBLISHED`."""
    folders = (download_folder(task, data_dir), Path(data_dir), _CLASSIC_FOLDER)
    found: dict[str, Path] = {}
    for split, file in PUBLISHED.get(task, {}).items():
        for folder in folders:
            if (folder / file.name).is_file():
                found.setdefault(split, folder / file.name)
    return found


def published_splits(task: str, data_dir: PathLike) -> dict[str, tuple[str, ...]]:
    """List the files of each split that is on disk. Refuse one that is there only in part."""
    found, splits = find_published(task, data_dir), {}
    for split in dict.fromkeys(key.partition("/")[0] for key in found):
        keys = [key for key in PUBLISHED[task] if key.partition("/")[0] == split]
        absent = [PUBLISHED[task][key].name for key in keys if key not in found]
        if absent:
            raise UserError(
                f"{data_dir}: has part of {task}'s {split} data, but not {absent[0]}. Run "
                f"`run-mrc download --task {task}`, or name the files with --{split}_file."
            )
        splits[split] = tuple(str(found[key]) for key in keys)
    return splits


def sample_notice(task: str) -> str:
    if task not in PUBLISHED:
        return (
            f"This is a small made-up sample. --task {task} has no published files to download: "
            "give your own with --train_file and --dev_file."
        )
    return (
        f"This is a small made-up sample, not the real {task} data. "
        f"Get that with: run-mrc download --task {task}"
    )


def no_files(task: str, split: str, data_dir: PathLike) -> UserError:
    wanted = f"no {'training' if split == 'train' else split} data: give --{split}_file"
    if task not in PUBLISHED:
        return UserError(f"{wanted}. --task {task} has no published files to download.")
    return UserError(
        f"{wanted}, or fetch the published files into {data_dir} with "
        f"`run-mrc download --task {task}`"
    )
