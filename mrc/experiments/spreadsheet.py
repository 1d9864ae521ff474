"""Users' text in a CSV file, which a spreadsheet must take for text and nothing else."""

import re

# What a spreadsheet would take for a formula, a number or a date.
_NOT_TEXT = re.compile(r"\s*[-=+@－＝＋＠]|[\d.][\d.,:/eE%+-]*$")


def spreadsheet_cell(text: str) -> str:
    return f"'{text}" if _NOT_TEXT.match(text) else text
