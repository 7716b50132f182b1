"""Makes a route of a plain function that takes a Machine and returns a document."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import JSONResponse

from pmuscan.fileio.jsontext import json_text
from pmuscan.server.errors import JSON
from pmuscan.server.fleet import LOCAL
from pmuscan.server.schemas import schema_of
from pmuscan.server.worker import run_job

Question = TypeVar("Question", bound=Callable[..., Any])
Name = Annotated[str, Path(description="A name from /v1/machines.", examples=[LOCAL])]

_BYTES = "application/octet-stream"
_LAST_ROW = (1 << 31) - 1
_Offset = Annotated[int, Query(ge=0, le=_LAST_ROW, description="The rows to pass over.")]
_Limit = Annotated[int, Query(ge=0, le=_LAST_ROW, description="The most rows to give.")]
_SCAN_HEADERS = {
    "Pmuscan-Revision": {"description": "Of the scan that answered.", "schema": {"type": "string"}},
    "Pmuscan-Status": {"description": "The machine's status.", "schema": {"type": "string", "enum": ["ok", "stale"]}},
}
_TOTAL_HEADER = {"X-Total-Count": {"description": "The rows before paging.", "schema": {"type": "integer"}}}
_FILE = {"content": {_BYTES: {"schema": {"type": "string", "format": "binary"}}}}


def question(
    router: APIRouter, path: str, method: str = "GET", paged: bool = False, is_brief: Callable[..., bool] | None = None
) -> Callable[[Question], Question]:
    """The function's other parameters become the route's, and its return type the schema of the body.

    `is_brief` tells from those parameters that the answer takes almost no time.
    """

    def add(answer: Question) -> Question:
        signature = inspect.signature(answer)
        is_file = signature.return_annotation is bytes

        async def route(
            request: Request, machine: Name, offset: _Offset = 0, limit: _Limit = _LAST_ROW, **given: Any
        ) -> Response:
            scan, status = request.app.state.fleet.scan_of(machine)
            headers = {"Pmuscan-Revision": scan.revision, "Pmuscan-Status": status}

            def respond() -> Response:
                body = answer(scan.machine, **given)
                if paged:
                    headers["X-Total-Count"], body = str(len(body)), body[offset : offset + limit]
                return Response(body if is_file else json_text(body), 200, headers, _BYTES if is_file else JSON)

            return await run_job(request, respond, is_brief=is_brief is not None and is_brief(**given))

        request, name, *paging, _ = inspect.signature(route, eval_str=True).parameters.values()
        _, *own = signature.parameters.values()
        route.__signature__ = inspect.Signature([request, name, *own, *(paging if paged else ())])  # type: ignore[attr-defined]
        described = {"headers": _SCAN_HEADERS | (_TOTAL_HEADER if paged else {})}
        router.add_api_route(
            "/machines/{machine}" + path,
            route,
            methods=[method],
            name=answer.__name__,
            description=answer.__doc__,
            response_model=None if is_file else schema_of(signature.return_annotation),
            responses={200: described | _FILE if is_file else described},
            response_class=Response if is_file else JSONResponse,
        )
        return answer

    return add
