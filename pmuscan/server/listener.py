"""The listening socket: on an IP address, or at a path."""

from __future__ import annotations

import contextlib
import os
import socket
import stat
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address

from pmuscan.errors import PmuscanError
from pmuscan.fileio.files import cause_of

Address = IPv4Address | IPv6Address
BACKLOG = 1024


@contextlib.contextmanager
def tcp_listener(address: Address, port: int) -> Iterator[socket.socket]:
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    with contextlib.ExitStack() as stack:
        try:
            # asyncio turns Nagle's 40 ms delay off only on sockets that name their protocol.
            listener = stack.enter_context(socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP))
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((str(address), port))
            listener.listen(BACKLOG)
        except OSError as error:
            raise PmuscanError(f"cannot listen on {address}, port {port}: {cause_of(error)}") from None
        yield listener


@contextlib.contextmanager
def unix_listener(path: str) -> Iterator[socket.socket]:
    """The umask decides who may connect. The file is removed at the end."""
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            _remove_leftover(path)
            listener.bind(path)
            listener.listen(BACKLOG)
            own = os.lstat(path)
        except OSError as error:
            raise PmuscanError(f"cannot listen on {path}: {cause_of(error)}") from None
        try:
            yield listener
        finally:
            with contextlib.suppress(OSError):
                if os.path.samestat(own, os.lstat(path)):
                    os.unlink(path)


def _remove_leftover(path: str) -> None:
    """Only a socket that nothing listens on, as a killed service leaves it."""
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise PmuscanError(f"cannot listen on {path}: it exists, and is not a socket")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            os.unlink(path)


def url_of(listener: socket.socket) -> str | None:
    if listener.family == socket.AF_UNIX:
        return None
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
