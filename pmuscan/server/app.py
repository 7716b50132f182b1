"""The ASGI application: the routes, the page and the OpenAPI document, with every error as JSON."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from pmuscan.errors import PmuscanError
from pmuscan.server.access import Access
from pmuscan.server.errors import Error, RequestError, quoted
from pmuscan.server.fleet import Fleet
from pmuscan.server.gate import Gate
from pmuscan.server.page import page_routes
from pmuscan.server.routes import router
from pmuscan.server.schemas import schema_of
from pmuscan.version import __version__

_BATCH_HINT = 'send {"specs": [...]} with Content-Type: application/json'


def create_app(fleet: Fleet, access: Access) -> ASGIApp:
    app = FastAPI(
        title="pmuscan",
        summary="What each machine can count, and exactly how.",
        version=__version__,
        docs_url=None,  # both of FastAPI's viewers load their scripts from the network
        redoc_url=None,
        redirect_slashes=False,
    )
    app.router.routes += [*router.routes, *page_routes()]  # include_router() would match each request twice
    app.state.fleet = fleet
    document = _complete(app.openapi(), access)
    app.openapi = lambda: document  # type: ignore[method-assign]
    _answer_errors(app, RequestError, lambda request, error: error)
    _answer_errors(app, PmuscanError, lambda request, error: RequestError("unusable", str(error)))
    _answer_errors(app, RequestValidationError, _invalid)
    _answer_errors(app, HTTPException, _unrouted)
    _answer_errors(app, Exception, lambda request, error: RequestError("defect", "a defect in pmuscan; see its log"))
    return Gate(app, access)


def _complete(document: dict[str, Any], access: Access) -> dict[str, Any]:
    """Adds what the gate does, which FastAPI cannot see."""
    document["components"]["schemas"]["Error"] = TypeAdapter(schema_of(Error)).json_schema()
    if access.token:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
    return document


def _answer_errors(app: FastAPI, kind: type[Exception], convert: Callable[[Request, Any], RequestError]) -> None:
    async def answer(request: Request, error: Exception) -> Response:
        return convert(request, error).response()

    app.add_exception_handler(kind, answer)


def _invalid(request: Request, error: RequestValidationError) -> RequestError:
    first = error.errors()[0]
    source, *inside = first["loc"]
    place = "the body" if first["type"] == "json_invalid" or not inside else ".".join(map(str, inside))[:80]
    cause = f"{place}: {first['msg'][:1].lower()}{first['msg'][1:]}"
    if first["type"] in ("too_long", "string_too_long"):
        return RequestError("too_large", cause)
    return RequestError("bad_request", f"{cause}; {_BATCH_HINT}" if source == "body" else cause)


def _unrouted(request: Request, error: HTTPException) -> RequestError:
    if error.status_code == 404:
        return RequestError("unknown_route", f"no route {quoted(request.scope['path'])}; /openapi.json lists them")
    if error.status_code == 405:
        # Starlette names only the methods of the first route that has this path.
        path = getattr(request.scope.get("route"), "path", None)
        allowed = ", ".join(request.app.openapi()["paths"].get(path, ["get"])).upper()
        return RequestError("bad_method", f"this route takes {allowed}", {"Allow": allowed})
    return RequestError("bad_request", f"the body cannot be read; {_BATCH_HINT}")
