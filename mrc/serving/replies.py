"""The JSON that goes out."""

from __future__ import annotations

import json
from typing import Any, Mapping

from starlette.responses import JSONResponse

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_LONGEST_MESSAGE = 1000  # a message may quote what was sent


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """A lone surrogate, which UTF-8 lacks, goes back as the JSON escape that it came in."""
        text = json.dumps(content, ensure_ascii=False, allow_nan=False)
        return text.encode("utf-8", "backslashreplace")


def error_reply(status: int, message: str, headers: Mapping[str, str] | None = None) -> Json:
    return Json({"error": message[:_LONGEST_MESSAGE]}, status, headers or _HEADERS.get(status))
