"""What every request passes first: access, the bounds on its size, and the bounds on all open requests."""

from __future__ import annotations

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pmuscan.server import bounds
from pmuscan.server.access import Access
from pmuscan.server.errors import RequestError, quoted

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]
_PAGE_HEADERS = [*_HEADERS, (b"content-security-policy", _POLICY.encode()), (b"referrer-policy", b"no-referrer")]
_CHUNK_BYTES = 64 << 10
_CLOSE = {"Connection": "close"}


class _ClientGone(Exception):
    pass


class Gate:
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
        except _ClientGone:
            pass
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
        if int(headers.get(b"content-length", 0)) > bounds.BODY_BYTES:
            raise _body_too_large()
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
        waiting = [{"type": "http.request", "body": await asyncio.wait_for(_body(receive), bounds.CLIENT_SECONDS)}]
    except asyncio.TimeoutError:
        raise RequestError("timeout", f"the body took more than {bounds.CLIENT_SECONDS:g} s", _CLOSE) from None

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay


async def _body(receive: Receive) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise _ClientGone
        body += message.get("body", b"")
        if len(body) > bounds.BODY_BYTES:
            raise _body_too_large()
        if not message.get("more_body"):
            return bytes(body)


def _body_too_large() -> RequestError:
    # The connection stays open: closing it under a client that still writes would lose this answer.
    return RequestError("too_large", f"the body is larger than the limit of {bounds.BODY_BYTES} bytes")
