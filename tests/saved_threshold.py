"""Where a seed's dev answers, whose thresholds are cross-fitted, are not those of its best/."""

from mrc_base.files import read_json


def decided_otherwise(seed_folder):
    """Find the ids that their fold's threshold and the saved one decide differently."""
    threshold = read_json(seed_folder / "result.json")["tuned"]["no_answer_threshold"]
    odds, answers = (read_json(seed_folder / f"{x}.json") for x in ("null_odds", "predictions"))
    return {key for key, text in answers.items() if (odds[key] > threshold) == bool(text)}
