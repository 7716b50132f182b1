"""uvicorn's HTTP/1.1, with errors in JSON and an end to connections that never finish a request."""

from __future__ import annotations

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

from pmuscan.server import bounds
from pmuscan.server.errors import RequestError


class Protocol(H11Protocol):
    """On h11 and not httptools, which puts no bound on a request's head."""

    _is_refused = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch(self.cycle)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def send_400_response(self, msg: str) -> None:
        if self.cycle is None or self.cycle.response_complete or not self.cycle.response_started:
            cause = f"not valid HTTP, or a head longer than the limit of {bounds.HEAD_BYTES} bytes"
            response = RequestError("bad_request", cause).response()
            lines = [b"HTTP/1.1 400 Bad Request", b"connection: close"]
            lines += [name + b": " + value for name, value in response.raw_headers]
            self.transport.write(b"\r\n".join([*lines, b"", response.body]))
        if self.cycle is not None:
            self.cycle.disconnected = True  # the application's own answer would be a second one
        # Closing under a client that still writes would reset the connection, and lose the answer.
        self._is_refused = True
        self.transport.write_eof()

    def data_received(self, data: bytes) -> None:
        if not self._is_refused:
            super().data_received(data)

    def _watch(self, last_request: object) -> None:
        self._timer = self.loop.call_later(bounds.CLIENT_SECONDS, self._drop_if_stalled, last_request)

    def _drop_if_stalled(self, last_request: object) -> None:
        is_idle = self.cycle is None or self.cycle.response_complete or self._is_refused
        if self.cycle is last_request and (is_idle or self.transport.is_closing()):
            self.transport.abort()
        else:
            self._watch(self.cycle)

    def shutdown(self) -> None:
        if self._is_refused:
            self.transport.abort()
        else:
            super().shutdown()
