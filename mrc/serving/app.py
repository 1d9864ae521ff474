"""The routes, and their OpenAPI description."""

# No `from __future__ import annotations`: FastAPI must see the type of body that is made here.
import asyncio
import json
from concurrent.futures import Executor
from typing import Any, Optional

from fastapi import FastAPI, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field, create_model
from starlette.exceptions import HTTPException

from mrc_base import __version__
from mrc.serving.contracts.contract import FAULTS_LISTED, Contract, Fields
from mrc.serving.limits import Refusal
from mrc.serving.metrics import Metrics
from mrc.serving.page import try_it_page
from mrc.serving.replies import Json, error_reply
from mrc.serving.service import Service

WARNINGS_HEADER = "X-Warnings"

_REFUSALS = {
    400: "The request is wrong",
    401: "The token is missing or wrong",
    413: "The body is too large, or needs too many windows",
    429: "The queue is full",
    "4XX": "Another refusal",
}


class Error(BaseModel):
    error: str


def make_app(service: Service, metrics: Metrics, threads: Executor, has_token: bool) -> FastAPI:
    app = FastAPI(
        title="run-mrc",
        version=__version__,
        description=f"Hugging Face's contract for {service.contract.name}.",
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

    @app.get("/health")
    async def health() -> Response:
        return Json({"status": "ok"})

    @app.get("/metrics", response_class=PlainTextResponse, dependencies=guarded)
    async def prometheus_metrics() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app


def _body_type(contract: Contract) -> Any:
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


def _described(fault: Any) -> str:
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
