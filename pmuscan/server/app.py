"""The ASGI application: the gate that every request passes, the routes, the page, and every error as JSON."""

from __future__ import annotations

import asyncio
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pmuscan.errors import PmuscanError
from pmuscan.server import bounds
from pmuscan.server.access import Access
from pmuscan.server.bounds import Error, RequestError, quoted
from pmuscan.server.fleet import Fleet
from pmuscan.server.questions import schema_of
from pmuscan.server.routes import router
from pmuscan.version import __version__

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]
_PAGE_HEADERS = [*_HEADERS, (b"content-security-policy", _POLICY.encode()), (b"referrer-policy", b"no-referrer")]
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
_CHUNK_BYTES = 64 << 10


class Gate:
    """What every request passes first: access, the bounds on its size, and the bounds on all open requests."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access
        self._open_requests = 0
        self._unsent_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_api = scope["path"].startswith("/v1")
        has_started = False

        async def send_answer(message: Message) -> None:
            nonlocal has_started
            if message["type"] == "http.response.start":
                has_started = True
                await send({**message, "headers": [*message["headers"], *(_HEADERS if is_api else _PAGE_HEADERS)]})
            elif len(message.get("body", b"")) > _CHUNK_BYTES:
                await self._send_long(message["body"], send)
            else:
                await send(message)

        self._open_requests += 1
        try:
            self._admit(scope, is_api)
            await self._app(scope, await _with_whole_body(scope, receive), send_answer)
        except RequestError as error:
            await error.response()(scope, receive, send_answer)
        except asyncio.CancelledError:  # uvicorn's, when the time to shut down is over; it would answer 500
            if not has_started:
                await RequestError("stopping", "the service is stopping").response()(scope, receive, send_answer)
        finally:
            self._open_requests -= 1

    def _admit(self, scope: Scope, is_api: bool) -> None:
        headers = dict(scope["headers"])
        host = headers.get(b"host", b"localhost").decode("latin-1")  # only HTTP/1.0 may leave it out
        if not self._access.allows_host(host):
            raise RequestError("foreign_host", f"the Host {quoted(host)} is not this service's; see --allow-host")
        # The page and the OpenAPI document hold no data, and a browser cannot send a token for them.
        if is_api and not self._access.allows_credentials(headers.get(b"authorization", b"")):
            cause = "the token is wrong" if b"authorization" in headers else "send Authorization: Bearer TOKEN"
            raise RequestError("unauthorized", cause, {"WWW-Authenticate": "Bearer"})
        if len(scope["query_string"]) > bounds.QUERY_BYTES:
            raise RequestError("too_large", f"the query is longer than the limit of {bounds.QUERY_BYTES} bytes")
        is_full = self._open_requests > bounds.OPEN_REQUESTS or self._unsent_bytes > bounds.UNSENT_BYTES
        if is_full and scope["path"] != "/v1/health":
            raise RequestError("busy", "too many requests are open; try again", {"Retry-After": "1"})

    async def _send_long(self, body: bytes, send: Send) -> None:
        """In pieces, so that what a slow reader has not taken is counted here and not heaped up in the transport."""
        self._unsent_bytes += len(body)
        try:
            for start in range(0, len(body), _CHUNK_BYTES):
                end = start + _CHUNK_BYTES
                await send({"type": "http.response.body", "body": body[start:end], "more_body": end < len(body)})
        finally:
            self._unsent_bytes -= len(body)


async def _with_whole_body(scope: Scope, receive: Receive) -> Receive:
    if scope["method"] != "POST":
        return receive
    try:
        body = await asyncio.wait_for(_body(Request(scope, receive)), bounds.CLIENT_SECONDS)
    except (asyncio.TimeoutError, ClientDisconnect):
        cause = f"the body took more than {bounds.CLIENT_SECONDS:g} s"
        raise RequestError("timeout", cause, {"Connection": "close"}) from None
    waiting = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay


async def _body(request: Request) -> bytes:
    body = b""
    async for piece in request.stream():
        body += piece
        if len(body) > bounds.BODY_BYTES:
            # The connection stays open: closing it under a client that still writes would lose this answer.
            raise RequestError("too_large", f"the body is larger than the limit of {bounds.BODY_BYTES} bytes")
    return body


def _route(file: Path) -> Route:
    """Each file has a route of its own, so no request ever becomes a path."""
    body = file.read_bytes()

    async def send_file(request: Request) -> Response:
        return Response(body, media_type=_MEDIA_TYPES[file.suffix])

    return Route("/" if file.name == "index.html" else f"/static/{file.name}", send_file, include_in_schema=False)


def create_app(fleet: Fleet, access: Access) -> ASGIApp:
    app = FastAPI(
        title="pmuscan",
        summary="What each machine can count, and exactly how.",
        version=__version__,
        docs_url=None,  # both of FastAPI's viewers load their scripts from the network
        redoc_url=None,
        redirect_slashes=False,
    )
    page = [_route(file) for file in sorted(_FOLDER.iterdir()) if file.suffix in _MEDIA_TYPES]
    app.router.routes += [*router.routes, *page]  # include_router() would match each request twice
    app.state.fleet = fleet
    document = app.openapi()  # which lacks what the gate does, as FastAPI cannot see that
    document["components"]["schemas"]["Error"] = TypeAdapter(schema_of(Error)).json_schema()
    if access.token:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
    app.openapi = lambda: document  # type: ignore[method-assign]
    for kind in (RequestError, PmuscanError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _answer_error)
    return Gate(app, access)


async def _answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = _invalid(error)
    elif isinstance(error, HTTPException):
        error = _unrouted(request, error)
    elif isinstance(error, PmuscanError):
        error = RequestError("unusable", str(error))
    elif not isinstance(error, RequestError):
        error = RequestError("defect", "a defect in pmuscan; see its log")
    return error.response()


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
        return RequestError("unknown_route", f"no route {quoted(request.scope['path'])}; /openapi.json lists them")
    if error.status_code == 405:
        # Starlette names only the methods of the first route that has this path.
        path = getattr(request.scope.get("route"), "path", None)
        allowed = ", ".join(request.app.openapi()["paths"].get(path, ["get"])).upper()
        return RequestError("bad_method", f"this route takes {allowed}", {"Allow": allowed})
    return RequestError("bad_request", f"the body cannot be read; {_BATCH_HINT}")
