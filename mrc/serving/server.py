"""Listen on a port, assemble the server's parts, and stop cleanly on a signal."""

from __future__ import annotations

import asyncio
import ipaddress
import os
import secrets
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import Callable

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from mrc.inference.model import Ensemble
from mrc.serving.app import Metrics, make_app
from mrc.serving.contracts import Contract
from mrc.serving.gate import TOKEN_VARIABLE, Gate, is_loopback
from mrc.serving.limits import Limits
from mrc.serving.service import Service
from mrc_base.errors import UserError
from mrc_base.log import log

SECONDS_FOR_REPLY = 60
SECONDS_FOR_REPLY_WHEN_STOPPING = 5


class Server:
    """Binds its port at once, so that a port in use is found before the models are loaded."""

    def __init__(self, host: str, port: int, limits: Limits, no_token: bool = False) -> None:
        self._limits, self._token = limits, _token_from_environment()
        if no_token and self._token:
            raise UserError(f"--no_token is given, but {TOKEN_VARIABLE} is set. Drop one of them.")
        self._socket = _listen(host, port)
        address, port = self._socket.getsockname()[:2]
        self._on_loopback = is_loopback(address)
        self._announcement = [_url(address, port)]
        if self._on_loopback or self._token:
            return
        if no_token:
            log.warning(
                f"with --host {host} and --no_token, anyone who can reach this machine can use "
                "the model and read its documents"
            )
        else:
            self._token = secrets.token_hex(24)
            self._announcement += _how_to_use(self._token, address, port)

    def run(self, contract: Contract, ensemble: Ensemble, announce: Callable[[str], None]) -> None:
        """Answer until SIGTERM or SIGINT, and then finish what was accepted."""
        limits, metrics = self._limits, Metrics()
        service = Service(contract, ensemble, limits.max_windows, metrics.batches.observe)
        service.warm_up()
        with self._socket, ThreadPoolExecutor(limits.max_requests) as threads:
            app = make_app(service, metrics, threads, bool(self._token))
            gate = Gate(app, limits, self._token, self._on_loopback)
            metrics.accepted.set_function(lambda: gate.accepted)
            server = uvicorn.Server(
                uvicorn.Config(
                    metrics.around(gate),
                    http=Connection,
                    ws="none",
                    lifespan="off",
                    log_config=None,
                    access_log=False,
                )
            )
            # uvicorn raises the signal again when it has finished, which must not kill us.
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, server.handle_exit)
            announce("\n".join(self._announcement))
            server.run([self._socket])


class Connection(HttpToolsProtocol):
    """An HTTP connection that is dropped if its client does not read the reply in time.

    The time runs only while a reply waits for its client, and never while the model works.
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


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _how_to_use(token: str, address: str, port: int) -> list[str]:
    """Explain the token. Links have it in their fragment, which a browser sends to nobody."""
    hosts = [address]
    if ipaddress.ip_address(address).is_unspecified:  # browsers do not open 0.0.0.0
        hosts = [socket.gethostname(), "::1" if ":" in address else "127.0.0.1"]
    return [
        f"Token: {token}",
        f"Send it as Authorization: Bearer TOKEN. To choose your own, set {TOKEN_VARIABLE}.",
        "In a browser, open:",
        *(f"    {_url(host, port)}/#token={token}" for host in hosts),
    ]


def _token_from_environment() -> str | None:
    token = os.environ.get(TOKEN_VARIABLE)
    if token is None:
        return None
    token = token.strip()  # a secret that comes from a file ends with a line break
    if not (token and token.isascii() and token.isprintable()):
        raise UserError(f"{TOKEN_VARIABLE} is empty, or holds more than printable ASCII")
    return token


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise UserError(f"cannot listen on --host {host} and --port {port}: {error}") from None
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
