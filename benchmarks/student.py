"""A student's questions a second, against DistilBERT, its teacher, in transformers.

python -m benchmarks.student $MRC_TEST_DATA path/to/export
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from benchmarks.answering import DISTILBERT, race
from benchmarks.bench import Bench


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.student", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("student")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.data, Path(scratch), 3, "float32")
        print(race(bench, "a student", arguments.student, DISTILBERT, 64, "float32", 5).markdown())


if __name__ == "__main__":
    main()
