"""What /metrics tells Prometheus."""

from __future__ import annotations

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_WINDOWS = (1, 2, 4, 8, 16, 32, 64)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        ours = {"namespace": "mrc", "registry": self.registry}
        self.requests = Counter("requests", "POST requests, by their reply", ["status"], **ours)
        self.seconds = Histogram("answer_seconds", "Time to answer", buckets=_SECONDS, **ours)
        self.accepted = Gauge("requests_accepted", "Requests that await their reply", **ours)
        self.batches = Histogram("batch_windows", "Windows in a batch", buckets=_WINDOWS, **ours)

    def around(self, app: ASGIApp) -> ASGIApp:
        """Only answers are timed, since quick refusals would flatter a server that is overrun."""

        async def counted(scope: Scope, receive: Receive, send: Send) -> None:
            began = time.perf_counter()

            async def count_and_send(message: Message) -> None:
                if message["type"] == "http.response.start":
                    self.requests.labels(message["status"]).inc()
                    if message["status"] == 200:
                        self.seconds.observe(time.perf_counter() - began)
                await send(message)

            await app(scope, receive, count_and_send if scope["method"] == "POST" else send)

        return counted
