import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mrc.inference.model import Model
from mrc.serving.batcher import Batcher
from preprocess.reading.examples import Question
from tests.end_to_end.serving.servers import wait_until
from tests.unit.inference.word_spotter import write_spotter


def test_short_requests_share_the_next_batch_of_a_long_one(tmp_path):
    loaded = Model.open(write_spotter(tmp_path, task="squad"), {"threads": 1}).load()
    passages = ["it wrote it " * 600, "it wrote " * 25, "wrote it " * 26]
    results = [loaded.run([Question("", "who", passage, None)]) for passage in passages]
    batches, let_go = [], threading.Semaphore(0)

    def count_and_wait(windows):
        batches.append(windows)
        let_go.acquire()

    batcher = Batcher(loaded, count_and_wait)
    with ThreadPoolExecutor(3) as clients:
        try:
            long = clients.submit(batcher.outputs_of, results[0].features)
            wait_until(lambda: batches)
            short = [clients.submit(batcher.outputs_of, x.features) for x in results[1:]]
            wait_until(lambda: batcher._arrivals.qsize() == 2)
            let_go.release(2)
            wait_until(lambda: all(each.done() for each in short))
            assert batches[:2] == [8, 3 + 1 + 1] and not long.done()
        finally:
            let_go.release(1000)
    assert_as_alone([each.result() for each in (long, *short)], results)


def test_rounds_side_by_side_run_each_window_once(tmp_path):
    loaded = Model.open(write_spotter(tmp_path, task="squad"), {"threads": 2}).load()
    results = [loaded.run([Question("", "who", "it wrote " * n, None)]) for n in range(900, 1, -30)]
    batches = []

    def wait_for_a_second(windows):
        batches.append(windows)
        wait_until(lambda: len(batches) > 1)

    with ThreadPoolExecutor(16) as clients:
        served = clients.map(
            Batcher(loaded, wait_for_a_second).outputs_of, [x.features for x in results]
        )
        assert_as_alone(served, results)
    assert sum(batches) == sum(len(x.features) for x in results)


def test_the_request_after_a_failed_round_is_answered(tmp_path):
    loaded = Model.open(write_spotter(tmp_path, task="squad"), {"threads": 1}).load()
    result = loaded.run([Question("", "who", "it wrote it", None)])
    faults = [OSError("no room")]

    def fail_once(windows):
        if faults:
            raise faults.pop()

    batcher = Batcher(loaded, fail_once)
    with pytest.raises(RuntimeError, match="the model failed: no room"):
        batcher.outputs_of(result.features)
    assert_as_alone([batcher.outputs_of(result.features)], [result])


def assert_as_alone(served, results):
    for outputs, (_, store, alone, *_) in zip(served, results):
        for ours, theirs, n in zip(outputs["end_logits"], alone["end_logits"], store.lengths):
            np.testing.assert_allclose(ours[:n], theirs[:n], atol=1e-5)
