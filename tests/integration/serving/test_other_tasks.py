"""Hugging Face's own client against a server of each other family, beside `predict`."""

from tests.end_to_end.serving import test_other_tasks as in_end_to_end
from tests.end_to_end.serving.servers import assert_no_500

served = in_end_to_end.served


def test_made_up_requests_get_no_500(served, tmp_path):
    assert_no_500(served[0], tmp_path, examples=50)
