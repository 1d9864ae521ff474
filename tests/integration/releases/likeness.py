"""What "the same" means between releases."""

import json

import pytest

# Graph passes may order sums differently. A change in dropout or batches moves a loss by over 1e-2.
ROUNDING = 2e-4
_TIMES = ("train_seconds", "tokens_per_second")


def read(path):
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in text.splitlines()]
    return json.loads(text)


def assert_keeps(new, old, where="", ignore=_TIMES):
    """`new` has all that `old` has, with floats equal to rounding. Objects may gain keys."""
    if isinstance(old, dict):
        for key in old:
            assert key in new, f"{where}: {key} is gone"
            if key not in ignore:
                assert_keeps(new[key], old[key], f"{where}/{key}", ignore)
    elif isinstance(old, list):
        assert len(new) == len(old), f"{where}: had {len(old)} items, and now has {len(new)}"
        for index, pair in enumerate(zip(new, old)):
            assert_keeps(*pair, f"{where}/{index}", ignore)
    else:
        expected = pytest.approx(old, rel=ROUNDING, abs=ROUNDING) if isinstance(old, float) else old
        assert new == expected, f"{where}: was {old!r}, and is now {new!r}"


def assert_keeps_files(new, old, pattern, **options):
    paths = sorted(old.glob(pattern))
    assert paths, f"the release wrote no {pattern} in {old}"
    for path in paths:
        name = path.relative_to(old)
        assert_keeps(read(new / name), read(path), str(name), **options)


def contents(folder, pattern):
    paths = (path for path in folder.glob(pattern) if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}
