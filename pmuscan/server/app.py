"""The ASGI application: the gate that every request passes, the routes, the page, and every error as JSON."""

from collections.abc import Callable
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from pmuscan.errors import InputError, PmuscanError
from pmuscan.server import bounds
from pmuscan.server.access import Access
from pmuscan.server.bounds import STATUSES, Error, RequestError
from pmuscan.server.fleet import Fleet
from pmuscan.server.questions import json_response
from pmuscan.server.routes import router
from pmuscan.version import __version__

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_PAGE_HEADERS = {"Content-Security-Policy": _POLICY, "Referrer-Policy": "no-referrer"}
_FOLDER = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_BATCH_HINT = 'send {"specs": [...]} with Content-Type: application/json'
# For the kinds of error that pydantic tells, whose own sentences are written for programmers.
_FAULTS = {
    "missing": "is missing",
    "too_long": "has more values than the limit of {max_length}",
    "string_too_long": "is longer than the limit of {max_length} characters",
    "greater_than_equal": "must be {ge} or more",
    "less_than_equal": "must be {le} or less",
    "int_parsing": "must be a whole number",
    "bool_parsing": "must be true or false",
    "string_type": "must hold only text",
    "extra_forbidden": "is no key of a batch",
    "json_invalid": "is not JSON",
}


def _refusal(scope: Scope, access: Access, is_full: bool) -> RequestError | None:
    """What every request passes first: access, the bound on its query, and the bounds on all open requests."""
    headers = dict(scope["headers"])
    host = headers.get(b"host", b"localhost").decode("latin-1")  # only HTTP/1.0 may leave it out
    if not access.allows_host(host):
        return RequestError("foreign_host", f"the Host '{host[:80]}' is not this service's; see --allow-host")
    # The page and the OpenAPI document hold no data, and a browser cannot send a token for them.
    if scope["path"].startswith("/v1") and not access.allows_credentials(headers.get(b"authorization", b"")):
        cause = "the token is wrong" if b"authorization" in headers else "send Authorization: Bearer TOKEN"
        return RequestError("unauthorized", cause, {"WWW-Authenticate": "Bearer"})
    if len(scope["query_string"]) > bounds.QUERY_BYTES:
        return RequestError("too_large", f"the query is longer than the limit of {bounds.QUERY_BYTES} bytes")
    if scope["path"] != "/v1/health" and is_full:
        return RequestError("busy", "too many requests are open; try again", {"Retry-After": "1"})
    return None


def create_app(fleet: Fleet, access: Access, unsent_bytes: Callable[[], int]) -> ASGIApp:
    app = FastAPI(
        title="pmuscan",
        summary="What each machine can count, and exactly how.",
        version=__version__,
        docs_url=None,  # both of FastAPI's viewers load their scripts from the network
        redoc_url=None,
        redirect_slashes=False,
    )
    app.router.routes += router.routes  # include_router() would match each request twice
    for file in _FOLDER.iterdir():  # each has a route of its own, so no request ever becomes a path
        if media_type := _MEDIA_TYPES.get(file.suffix):
            path = "/" if file.name == "index.html" else f"/static/{file.name}"
            response = Response(file.read_bytes(), 200, _PAGE_HEADERS, media_type)
            app.router.routes.append(Route(path, response, methods=["GET"]))
    app.state.fleet = fleet
    if access.token:  # FastAPI cannot see what the gate does
        document = app.openapi()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
        app.openapi = lambda: document  # type: ignore[method-assign]
    for kind in (RequestError, PmuscanError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _answer_error)

    open_requests = 0

    async def gate(scope: Scope, receive: Receive, send: Send) -> None:
        nonlocal open_requests
        open_requests += 1
        try:
            is_full = open_requests > bounds.OPEN_REQUESTS or unsent_bytes() > bounds.UNSENT_BYTES
            refusal = _refusal(scope, access, is_full)
            await (error_response(refusal) if refusal else app)(scope, receive, send)
        finally:
            open_requests -= 1

    return gate


def error_response(error: RequestError) -> Response:
    return json_response(Error(error=str(error), code=error.code), STATUSES[error.code], error.headers)


async def _answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = _invalid(error)
    elif isinstance(error, HTTPException):
        error = _unrouted(request, error)
    elif isinstance(error, PmuscanError):  # a file that cannot be used is the service's fault, not the request's
        error = RequestError("unusable" if isinstance(error, InputError) else "refused", str(error))
    elif not isinstance(error, RequestError):
        error = RequestError("defect", "a defect in pmuscan; see its log")
    return error_response(error)


def _invalid(error: RequestValidationError) -> RequestError:
    first = error.errors()[0]
    source, *inside = first["loc"]
    place = "the body" if first["type"] == "json_invalid" or not inside else str(inside[0])[:80]
    cause = f"{place} {_FAULTS.get(first['type'], 'is malformed').format_map(first.get('ctx', {}))}"
    if first["type"] in ("too_long", "string_too_long"):
        return RequestError("too_large", cause)
    return RequestError("bad_request", f"{cause}; {_BATCH_HINT}" if source == "body" else cause)


def _unrouted(request: Request, error: HTTPException) -> RequestError:
    if error.status_code == 404:
        return RequestError("unknown_route", f"no route '{request.scope['path'][:80]}'; /openapi.json lists them")
    if error.status_code == 405:
        # Starlette names only the methods of the first route that has this path.
        path = getattr(request.scope.get("route"), "path", None)
        allowed = ", ".join(request.app.openapi()["paths"].get(path, ["get"])).upper()
        return RequestError("bad_method", f"this route takes {allowed}", {"Allow": allowed})
    return RequestError("bad_request", f"the body cannot be read; {_BATCH_HINT}")
