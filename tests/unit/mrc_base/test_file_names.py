from pathlib import Path

from mrc_base.file_names import name_files


def test_a_few_files_are_named_and_the_rest_are_counted():
    assert name_files([Path("a"), "b", "c"]) == "a, b, c"
    assert name_files([f"{n}.txt" for n in range(20_000)]) == "0.txt, 1.txt, 2.txt and 19,997 more"
