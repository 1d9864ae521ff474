"""Small files that are easy to misread, and ways to write others of their kind."""

import csv
import io
import json
from pathlib import Path

FAULTS = Path(__file__).parent / "faults"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def table(*records):
    """As Label Studio writes CSV: a list is JSON in a cell, and a missing field is blank."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list({key: 0 for record in records for key in record}))
    writer.writeheader()
    for record in records:
        writer.writerow({k: json.dumps(v) if isinstance(v, list) else v for k, v in record.items()})
    return text.getvalue()


def saved(folder, content):
    """`content` is a file's text or bytes, or the path of a file that is there."""
    if isinstance(content, Path):
        return content
    (folder / "data").write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / "data"


def warnings_in(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
