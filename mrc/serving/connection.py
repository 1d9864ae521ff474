"""An HTTP connection that is dropped if its client does not read the reply in time."""

from __future__ import annotations

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

SECONDS_FOR_REPLY = 60
SECONDS_FOR_REPLY_WHEN_STOPPING = 5


class Connection(HttpToolsProtocol):
    """The time runs only while a reply waits for its client, and never while the model works.

    uvicorn's `timeout_graceful_shutdown` would also cancel requests that are still being answered.
    """

    _is_stopping = False
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:
        super().connection_made(transport)
        # Closing waits for the last unsent byte, so even one must lead to `pause_writing`.
        transport.set_write_buffer_limits(high=0)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._start_timer()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._stop_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_timer()

    def shutdown(self) -> None:
        self._is_stopping = True
        if self._timer:
            self._start_timer()
        super().shutdown()

    def _start_timer(self) -> None:
        self._stop_timer()
        seconds = SECONDS_FOR_REPLY_WHEN_STOPPING if self._is_stopping else SECONDS_FOR_REPLY
        self._timer = self.loop.call_later(seconds, self.transport.abort)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
