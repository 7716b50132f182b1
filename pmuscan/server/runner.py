"""Runs the application under uvicorn until a signal ends it.

The bounds on connections stand on uvicorn's internals, so pyproject.toml caps its version.
"""

import asyncio
import contextlib
import logging
import signal
import socket
from collections.abc import Callable
from http import HTTPStatus

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from pmuscan.server import bounds
from pmuscan.server.access import BACKLOG, Access
from pmuscan.server.app import create_app, error_response
from pmuscan.server.bounds import RequestError
from pmuscan.server.fleet import Fleet


class BoundedHttp(HttpToolsProtocol):
    """uvicorn's HTTP/1.1, with errors in JSON and the bounds on a connection that none of its settings holds."""

    _is_refused = False
    _held_bytes = 0  # taken by the parser since it last handed anything on

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._is_refused:
            return
        self._held_bytes += len(data)
        super().data_received(data)
        if len(self.pipeline) > bounds.PIPELINED_REQUESTS:
            self.transport.abort()
        elif self._held_bytes > bounds.HEAD_BYTES:
            self._refuse(RequestError("too_large", f"the head is longer than the limit of {bounds.HEAD_BYTES} bytes"))

    def on_headers_complete(self) -> None:
        if len(self.url) + sum(len(name) + len(value) for name, value in self.headers) > bounds.HEAD_BYTES:
            self._held_bytes = bounds.HEAD_BYTES + 1
            raise ValueError  # it ends the parsing, and uvicorn calls send_400_response()
        self._held_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held_bytes = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        if self._held_bytes <= bounds.HEAD_BYTES:  # else data_received() has the better cause
            self._refuse(RequestError("bad_request", "not a valid HTTP/1.1 request"))

    def shutdown(self) -> None:
        if self._is_refused:
            self.transport.abort()
        else:
            super().shutdown()

    def _refuse(self, error: RequestError) -> None:
        self._is_refused = True
        if self.pipeline or (self.cycle and self.cycle.response_started and not self.cycle.response_complete):
            self.transport.abort()  # there is no place for it among the other answers
            return
        if self.cycle:
            self.cycle.disconnected = True  # so that the application does not answer as well
        response = error_response(error)
        headers = [name + b": " + value for name, value in [*response.raw_headers, (b"connection", b"close")]]
        status = f"HTTP/1.1 {response.status_code} {HTTPStatus(response.status_code).phrase}".encode()
        self.transport.write(b"\r\n".join([status, *headers, b"", response.body]))
        # A full close under a client that still writes would reset the connection, and lose the answer.
        with contextlib.suppress(OSError):
            self.transport.write_eof()

    def _watch(self) -> None:
        self._timer = self.loop.call_later(bounds.CLIENT_SECONDS, self._drop_if_stalled, self.cycle)

    def _drop_if_stalled(self, last_request: object) -> None:
        """uvicorn waits for ever for a head that is never finished, and for a client that never reads."""
        is_idle = not self.cycle or self.cycle.response_complete or self._is_refused or self.transport.is_closing()
        if self.cycle is last_request and (is_idle or self.flow.write_paused):
            self.transport.abort()
        else:
            self._watch()


def run_service(fleet: Fleet, access: Access, listener: socket.socket, announce: Callable[[], None]) -> int:
    """Returns the number of the signal that ended it."""

    def unsent_bytes() -> int:
        return sum(connection.transport.get_write_buffer_size() for connection in server.server_state.connections)

    config = uvicorn.Config(
        create_app(fleet, access, unsent_bytes),
        loop="asyncio",
        http=BoundedHttp,
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        log_level=logging.ERROR,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        headers=[("x-content-type-options", "nosniff"), ("cache-control", "no-store")],
        backlog=BACKLOG,
        timeout_keep_alive=int(bounds.CLIENT_SECONDS),
        timeout_graceful_shutdown=bounds.SHUTDOWN_SECONDS,
    )
    server = uvicorn.Server(config)
    received = []

    # uvicorn raises each signal again once it has shut down, which by default would kill the process.
    def stop(number: int, frame: object) -> None:
        received.append(number)
        server.should_exit = True

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    logging.basicConfig(format="pmuscan: error: %(message)s", level=logging.ERROR)
    announce()
    server.run([listener])
    return received[0] if received else 0
