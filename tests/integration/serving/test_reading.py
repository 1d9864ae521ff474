"""A server of a reader and its documents, as clients and a browser meet it."""

from tests.end_to_end.serving import test_reading as in_end_to_end
from tests.end_to_end.serving.servers import assert_no_500

questions = in_end_to_end.questions
documents = in_end_to_end.documents
server = in_end_to_end.server


def test_made_up_requests_get_no_500(server, tmp_path):
    assert_no_500(server, tmp_path, examples=50)
