"""Requests that get no answer, and the JSON that says why."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict

from pmuscan.fileio.jsontext import json_text
from pmuscan.views import Note

if TYPE_CHECKING:
    from fastapi import Response

Code = Literal[
    "bad_request", "unauthorized", "foreign_host", "unknown_route", "unknown_machine", "unknown_pmu", "bad_method",
    "timeout", "unusable", "too_large", "refused", "busy", "stopping", "defect",
]  # fmt: skip
STATUSES: Mapping[Code, int] = {
    "bad_request": 400, "unauthorized": 401, "foreign_host": 403, "unknown_route": 404, "unknown_machine": 404,
    "unknown_pmu": 404, "bad_method": 405, "timeout": 408, "unusable": 409, "too_large": 413, "refused": 422,
    "busy": 429, "defect": 500, "stopping": 503,
}  # fmt: skip
JSON = "application/json"


class Error(TypedDict):
    error: Annotated[str, Note("The cause, for people.")]
    code: Code


class RequestError(Exception):
    def __init__(self, code: Code, cause: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(cause)
        self.code = code
        self.headers = headers

    def response(self) -> Response:
        from fastapi import Response  # `serve` reads its options before it knows that the extra is there

        return Response(json_text(Error(error=str(self), code=self.code)), STATUSES[self.code], self.headers, JSON)


def quoted(text: str) -> str:
    """A client's text, cut to a length that a message can hold."""
    return f"'{text[:80]}...'" if len(text) > 80 else f"'{text}'"
