"""Who may ask: the bearer token, and the Host header on loopback."""

from __future__ import annotations

import functools
import hashlib
import hmac
import ipaddress
import os
import re
from typing import NamedTuple

from pmuscan.errors import InputError, PmuscanError
from pmuscan.fileio.files import cause_of, read_head

TOKEN_VARIABLE = "PMUSCAN_TOKEN"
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


@functools.lru_cache(maxsize=16)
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
        try:
            source, token = path, read_head(path, 4096)
        except OSError as error:
            raise InputError(path, cause_of(error)) from None
    if not _TOKEN.fullmatch(token.strip()):
        raise PmuscanError(f"{source}: {_TOKEN_RULE}")
    return token.strip()
