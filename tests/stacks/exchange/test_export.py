"""TensorFlow's two formats, and the folder that an export goes in."""

import os
import subprocess

import pytest

from tests import cli
from tests.end_to_end.inference.export.exports import (
    assert_same_logits,
    network_of,
    random_batch,
    write_random_model,
)
from tests.stacks.inference.export.test_export import served


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_random_model(tmp_path_factory.mktemp("source") / "model")


def test_the_main_stacks_saved_model_is_served_by_this_one(model, tmp_path):
    words = cli.command("export", "--model", model, "--format", "saved_model")[1:]
    subprocess.run([os.environ["MRC_MAIN_PYTHON"], *words, "--output_dir", tmp_path], check=True)
    batch = random_batch(9, 4)
    assert_same_logits(served(tmp_path, [batch])[0], network_of(model)(batch), batch)
