"""The classic API's scorer, for CMRC 2018 and DRCD."""

from __future__ import annotations

from evaluate.predictions import read_predictions
from evaluate.reading.scorers import CMRC, score
from mrc_base.files import PathLike
from preprocess.reading.files import read_questions


def get_eval(dev_file: PathLike, prediction_file: PathLike) -> dict[str, str | int]:
    """Return AVERAGE, F1 and EM as strings, and the TOTAL and unanswered (SKIP) questions."""
    scores = score(read_questions([dev_file]), read_predictions(prediction_file), CMRC)
    return {
        "AVERAGE": f"{(scores['f1'] + scores['em']) / 2:.3f}",
        "F1": f"{scores['f1']:.3f}",
        "EM": f"{scores['em']:.3f}",
        "TOTAL": int(scores["total"]),
        "SKIP": int(scores["unanswered"]),
    }
