from pathlib import Path

from preprocess.published import find_published


def test_each_split_comes_from_the_first_place_that_has_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert find_published("drcd", "data") == {}
    expected = {
        "train": Path("data/drcd/DRCD_training.json"),
        "dev": Path("data/DRCD_dev.json"),
        "test": Path("origin_data/DRCD/DRCD_test.json"),
    }
    hidden = [Path("data/DRCD_training.json"), Path("origin_data/DRCD/DRCD_dev.json")]
    for path in [*expected.values(), *hidden]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert find_published("drcd", "data") == expected
    assert find_published("squad", "data") == {}
