"""Turn a request away before any work is spent on it: for its token, its size or a full queue."""

from __future__ import annotations

import asyncio
import ipaddress
import secrets
from contextlib import suppress
from dataclasses import dataclass

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mrc.serving.limits import Limits, Refusal
from mrc.serving.replies import error_reply

TOKEN_VARIABLE = "MRC_SERVE_TOKEN"
SECONDS_FOR_BODY = 30  # or a stalled sender would keep its place, and hold up a shutdown

_SECONDS_TO_DISCARD = 1
_OPEN_PAGES = ("/", "/health", "/openapi.json")  # they tell nothing of the model or the documents


@dataclass
class Gate:
    """ASGI middleware. It runs on the event loop alone, so its count needs no lock."""

    app: ASGIApp
    limits: Limits
    token: str | None
    on_loopback: bool
    accepted: int = 0  # and not yet answered

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            self._check_caller(request)
            if request.method == "POST":
                await self._admit(request, send)
            else:
                await self.app(scope, receive, send)
        except Refusal as refusal:
            if request.headers.get("connection") == "close" and refusal.status != 408:
                await _let_finish(request)
            await error_reply(refusal.status, str(refusal))(scope, receive, send)

    def _check_caller(self, request: Request) -> None:
        if self.token:
            is_open = request.method == "GET" and request.scope["path"] in _OPEN_PAGES
            scheme, _, given = request.headers.get("authorization", "").partition(" ")
            matches = secrets.compare_digest(given.strip().encode("latin-1"), self.token.encode())
            if not (is_open or (scheme.lower() == "bearer" and matches)):
                raise Refusal(401, "this server needs its token, as Authorization: Bearer TOKEN")
        # A web page can point its own name at the loopback, and then read what the server answers.
        elif self.on_loopback and not is_loopback(_host_of(request)):
            raise Refusal(
                403,
                "this server answers only to localhost and loopback addresses. To reach it by "
                f"another name, as through a proxy, start it with {TOKEN_VARIABLE}.",
            )

    async def _admit(self, request: Request, send: Send) -> None:
        self._check_size(int(request.headers.get("content-length", 0)))
        if self.accepted >= self.limits.max_requests:
            raise Refusal(
                429,
                f"the server is busy with {self.accepted:,} requests, which is its "
                "--max_requests. Try again shortly.",
            )
        self.accepted += 1
        try:
            with suppress(ClientDisconnect):
                body = await asyncio.wait_for(self._body_of(request), SECONDS_FOR_BODY)

                async def receive_again() -> Message:
                    return {"type": "http.request", "body": body}

                await self.app(request.scope, receive_again, send)
        except asyncio.TimeoutError:
            raise Refusal(408, f"the body took over {SECONDS_FOR_BODY} s to arrive") from None
        finally:
            self.accepted -= 1

    async def _body_of(self, request: Request) -> bytes:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            self._check_size(len(body))  # one that comes in chunks declares no length
        return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > self.limits.max_body_bytes:
            raise Refusal(
                413,
                f"the body is over {self.limits.max_body_bytes:,} bytes, which is the server's "
                "--max_body_bytes. Send less text at once.",
            )


async def _let_finish(request: Request) -> None:
    """A sender whose connection closes under it gets a reset, and never reads the reply."""

    async def discard() -> None:
        while (await request.receive()).get("more_body"):
            pass

    with suppress(asyncio.TimeoutError):
        await asyncio.wait_for(discard(), _SECONDS_TO_DISCARD)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _host_of(request: Request) -> str:
    """Without its port, or the brackets of an IPv6 address."""
    host = request.headers.get("host", "localhost").lower()
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
