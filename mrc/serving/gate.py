"""Turn a request away before any work is spent on it: for its token, its size or a full queue."""

from __future__ import annotations

import asyncio
import ipaddress
import json
import secrets
from contextlib import suppress
from dataclasses import dataclass
from typing import Mapping

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mrc.serving.limits import Limits, Refusal

TOKEN_VARIABLE = "MRC_SERVE_TOKEN"
SECONDS_FOR_BODY = 30  # or a stalled sender would keep its place, and hold up a shutdown

_SECONDS_TO_DISCARD = 1
_OPEN_PAGES = ("/", "/health", "/openapi.json")  # they tell nothing of the model or the documents
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_LONGEST_MESSAGE = 1000  # a message may quote what was sent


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
                await _drain(request)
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


async def _drain(request: Request) -> None:
    """Discard the rest of the body, or the sender would get a reset and never read the reply."""

    async def discard() -> None:
        while (await request.receive()).get("more_body"):
            pass

    with suppress(asyncio.TimeoutError):
        await asyncio.wait_for(discard(), _SECONDS_TO_DISCARD)


class Json(JSONResponse):
    def render(self, content: object) -> bytes:
        """Encode as UTF-8. A lone surrogate goes back as the JSON escape that it came in."""
        text = json.dumps(content, ensure_ascii=False, allow_nan=False)
        return text.encode("utf-8", "backslashreplace")


def error_reply(status: int, message: str, headers: Mapping[str, str] | None = None) -> Json:
    return Json({"error": message[:_LONGEST_MESSAGE]}, status, headers or _HEADERS.get(status))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _host_of(request: Request) -> str:
    """Read the Host header, without its port or the brackets of an IPv6 address."""
    host = request.headers.get("host", "localhost").lower()
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
