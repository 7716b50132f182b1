"""Runs the application under uvicorn until a signal ends it."""

from __future__ import annotations

import logging
import signal
import socket
from collections.abc import Callable

import uvicorn

from pmuscan.server import bounds
from pmuscan.server.access import Access
from pmuscan.server.app import create_app
from pmuscan.server.fleet import Fleet
from pmuscan.server.listener import BACKLOG
from pmuscan.server.protocol import Protocol


def run_service(fleet: Fleet, access: Access, listener: socket.socket, announce: Callable[[], None]) -> int:
    """Returns the number of the signal that ended it."""
    config = uvicorn.Config(
        create_app(fleet, access),
        loop="asyncio",
        http=Protocol,
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        log_level=logging.ERROR,
        access_log=False,
        proxy_headers=False,
        server_header=False,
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
