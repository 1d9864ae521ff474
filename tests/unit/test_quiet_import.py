import os

import pytest

from mrc.quiet_import import without_tensorflows_notices

NOTICES = """\
WARNING: All log messages before absl::InitializeLog() is called are written to STDERR
I0000 00:00:1700000000.1 42 port.cc:153] oneDNN custom operations are on.
2024-01-02 03:04:05.678901: W tensorflow/compiler/tf2tensorrt/utils/py_utils.cc:38] TF-TRT Warning
E0000 00:00:1700000000.1 42 cuda_platform.cc:52] failed call to cuInit: UNKNOWN ERROR (303)
"""
OTHER_LINES = """\
E0000 00:00:1700000000.1 42 cuda_platform.cc:52] failed call to cuInit: CUDA_ERROR_UNKNOWN
F0000 00:00:1700000000.1 42 cpu_feature_guard.cc:36] AVX is not available
Warning from the program: é
"""


def test_only_notices_are_dropped_and_only_within_the_block(capfd):
    with pytest.raises(KeyError), without_tensorflows_notices():
        os.write(2, (NOTICES + OTHER_LINES).encode())
        raise KeyError
    os.write(2, NOTICES.encode())
    assert capfd.readouterr().err == OTHER_LINES + NOTICES


def test_nothing_is_dropped_for_a_user_who_asks_for_tensorflows_log(capfd, monkeypatch):
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "0")
    with without_tensorflows_notices():
        os.write(2, NOTICES.encode())
    assert capfd.readouterr().err == NOTICES
