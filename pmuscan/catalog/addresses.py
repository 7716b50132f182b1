"""The user name and password in a URL, which are sent to its server and shown nowhere."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

# People paste passwords that hold '@', '/' or '#' unescaped. After a ':' that starts no port, all up to an '@' is
# therefore a password. The credentials end at the last '@' before the next '/', so that a path may hold one too.
_CREDENTIALS = r"(?:[^/@:\[]*:(?!\d+/)[^@]*)?[^/]*@"


class Address(NamedTuple):
    public: str  # without the credentials
    user: str = ""
    password: str = ""


def parse_address(url: str) -> Address:
    scheme = found[0] if (found := re.match(r"[\w+.-]+://", url)) else ""
    found = re.match(_CREDENTIALS, url[len(scheme) :])
    if not found or not (scheme or ":" in found[0]):  # git@host:path has no secret
        return Address(url)
    user, _, password = found[0][:-1].partition(":")
    return Address(scheme + url[len(scheme) + found.end() :], unquote(user), unquote(password))


def without_credentials(url: str) -> str:
    return parse_address(url).public


def escaped(url: str) -> str:
    """The URL with its credentials written so that any program finds the same host in it."""
    public, user, password = parse_address(url)
    if "://" not in public or not (user or password):
        return url
    secret = f":{quote(password, safe='')}" if password else ""
    return public.replace("://", f"://{quote(user, safe='')}{secret}@", 1)
