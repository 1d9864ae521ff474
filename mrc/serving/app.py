"""The routes, their OpenAPI description, and the metrics for Prometheus."""

# No `from __future__ import annotations`: FastAPI must see the type of body that is made here.
import asyncio
import json
import time
from concurrent.futures import Executor
from typing import Any, Optional

from fastapi import FastAPI, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from pydantic import BaseModel, Field, create_model
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mrc.inference.documents.defaults import about
from mrc.serving.contracts import FAULTS_LISTED, Contract, Fields
from mrc.serving.gate import Json, error_reply
from mrc.serving.limits import Refusal
from mrc.serving.page import try_it_page
from mrc.serving.service import Service
from mrc_base import __version__
from mrc_base.files import JsonObject

WARNINGS_HEADER = "X-Warnings"

_REFUSALS = {
    400: "The request is wrong",
    401: "The token is missing or wrong",
    413: "The body is too large, or needs too many windows",
    429: "The queue is full",
    "4XX": "Another refusal",
}
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_WINDOWS = (1, 2, 4, 8, 16, 32, 64)


class Error(BaseModel):
    error: str


class Metrics:
    """The counters that /metrics reports."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        ours = {"namespace": "mrc", "registry": self.registry}
        self.requests = Counter("requests", "POST requests, by their reply", ["status"], **ours)
        self.seconds = Histogram("answer_seconds", "Time to answer", buckets=_SECONDS, **ours)
        self.accepted = Gauge("requests_accepted", "Requests that await their reply", **ours)
        self.batches = Histogram("batch_windows", "Windows in a batch", buckets=_WINDOWS, **ours)

    def around(self, app: ASGIApp) -> ASGIApp:
        """Count POST requests. Only answers are timed: quick refusals would hide an overload."""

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


def make_app(service: Service, metrics: Metrics, threads: Executor, has_token: bool) -> FastAPI:
    app = FastAPI(
        title="run-mrc",
        version=__version__,
        description=service.contract.description,
        docs_url=None,  # those two pages load their scripts from elsewhere
        redoc_url=None,
        exception_handlers={
            RequestValidationError: _invalid,
            Refusal: _refused,
            HTTPException: _unrouted,
            Exception: _failed,
        },
    )
    # This only describes the token. The gate checks it, before the body is read.
    guarded = [Security(HTTPBearer(auto_error=False))] if has_token else []
    body_type: Any = _body_type(service.contract)
    html = try_it_page(service.contract, has_token)

    async def predict(body: body_type) -> Response:
        parameters = body.parameters or service.contract.Parameters()
        answer, warnings = await asyncio.wrap_future(
            threads.submit(service.answer, body.inputs, parameters)
        )
        return Json(answer, headers={WARNINGS_HEADER: json.dumps(warnings)} if warnings else None)

    for path in ("/", "/predict"):
        app.post(
            path,
            response_model=service.contract.Reply,
            responses={code: {"model": Error, "description": x} for code, x in _REFUSALS.items()},
            dependencies=guarded,
        )(predict)

    @app.get("/", response_class=HTMLResponse)
    async def page() -> str:
        return html

    @app.get("/about", dependencies=guarded)
    async def about_the_server() -> Response:
        return Json(about(service.contract.model.task, service.contract.documents))

    @app.get("/health")
    async def health() -> Response:
        return Json({"status": "ok"})

    @app.get("/metrics", response_class=PlainTextResponse, dependencies=guarded)
    async def prometheus_metrics() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app


def _body_type(contract: Contract) -> type[BaseModel]:
    return create_model(
        "Body",
        __base__=Fields,
        inputs=(contract.Inputs, Field(examples=[contract.example])),
        parameters=(Optional[contract.Parameters], None),
        options=(Optional[dict], Field(None, description="Hugging Face's own, which do nothing")),
    )


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    if isinstance(error.body, bytes):
        return error_reply(400, "send JSON, with the header Content-Type: application/json")
    return error_reply(400, "; ".join(map(_described, error.errors()[:FAULTS_LISTED])))


def _described(fault: JsonObject) -> str:
    place = ".".join(map(str, fault["loc"][1:]))
    if fault["type"] == "json_invalid":
        return f"the body is not JSON: {fault['ctx']['error']}, at character {place}"
    return f"{place or 'the body'}: {fault['msg']}"


async def _refused(request: Request, refusal: Refusal) -> Response:
    return error_reply(refusal.status, str(refusal))


async def _unrouted(request: Request, error: HTTPException) -> Response:
    return error_reply(error.status_code, error.detail, error.headers)


async def _failed(request: Request, error: Exception) -> Response:
    return error_reply(500, "the server failed to answer. Its log has the cause.")
