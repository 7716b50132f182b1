"""Who may ask: the socket that the service listens on, the bearer token, and the Host header on loopback."""

import contextlib
import hashlib
import hmac
import ipaddress
import os
import re
import socket
import stat
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from pmuscan.errors import PmuscanError
from pmuscan.fileio.files import blaming, read_head

TOKEN_VARIABLE = "PMUSCAN_TOKEN"
Address = IPv4Address | IPv6Address
BACKLOG = 1024
_TOKEN = re.compile(rb"[!-~]{16,1024}")
_TOKEN_RULE = "a token is 16 to 1024 printable ASCII characters with no space; `openssl rand -hex 32` makes one"
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.\-]+?)\.?)(?::[0-9]{0,5})?")


class Access(NamedTuple):
    token: bytes | None = None
    hosts: frozenset[str] | None = frozenset()  # the names besides loopback's own; None allows all

    def allows_host(self, header: str) -> bool:
        """A web page can point its own name at 127.0.0.1, but cannot keep that name out of the Host header."""
        if self.hosts is None:
            return True
        name = host_name(header)
        return name is not None and (name in self.hosts or _is_loopback(name))

    def allows_credentials(self, header: bytes) -> bool:
        if self.token is None:
            return True
        scheme, _, given = header.partition(b" ")
        # Digests have one length, so the time does not tell the token's.
        is_same = hmac.compare_digest(hashlib.sha256(given.strip()).digest(), hashlib.sha256(self.token).digest())
        return is_same and scheme.lower() == b"bearer"


def host_name(header: str) -> str | None:
    """Without the port, which a tunnel changes."""
    found = _HOST.fullmatch(header.lower()) if len(header) < 300 else None
    return found and (found[1] or found[2])


def _is_loopback(name: str) -> bool:
    try:
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def read_token(path: str | None) -> bytes | None:
    """From a file or the environment, as every user can read a command line."""
    if path is None:
        if TOKEN_VARIABLE not in os.environ:
            return None
        source, token = TOKEN_VARIABLE, os.fsencode(os.environ[TOKEN_VARIABLE])
    else:
        with blaming(path):
            source, token = path, read_head(path, 4096)
    if not _TOKEN.fullmatch(token.strip()):
        raise PmuscanError(f"{source}: {_TOKEN_RULE}")
    return token.strip()


def tcp_listener(address: Address, port: int) -> socket.socket:
    with blaming(f"cannot listen on {address}, port {port}"):
        # asyncio turns Nagle's 40 ms delay off only on sockets that name their protocol.
        listener = socket.socket(socket.AF_INET6 if address.version == 6 else socket.AF_INET, proto=socket.IPPROTO_TCP)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((str(address), port))
        listener.listen(BACKLOG)
    return listener


@contextlib.contextmanager
def unix_listener(path: str) -> Iterator[socket.socket]:
    """The umask decides who may connect. The file is removed at the end."""
    with socket.socket(socket.AF_UNIX) as listener:
        with blaming(f"cannot listen on {path}"):
            _remove_leftover(path)
            listener.bind(path)
            listener.listen(BACKLOG)
            own = os.lstat(path)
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
