"""Ids and offsets on the public files are those of transformers, for each kind of tokenizer."""

from tests.end_to_end.tokenizations.test_public_files import (
    assert_same_ids_and_offsets,
    every_file,
    every_model,
)


@every_file
@every_model
def test_the_whole_files(public_data, model, file):
    assert_same_ids_and_offsets(public_data, model, file, limit=None)
