"""Compiled tables on disk, so that a run need not parse megabytes of JSON.

A cache file is named by the checksums of the very bytes it was compiled from, and of the code that compiled them,
so an edit is a miss and no clock is trusted. It holds only JSON. Any failure to read or write it is a miss too.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import zlib
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from pmuscan import limits
from pmuscan.catalog.entry import Contents, Entry, MetricEntry, Scope
from pmuscan.files import read_file
from pmuscan.version import __version__

MOST_FILES = 64
MOST_BYTES = 256 << 20

_MAGIC = b"pmuscan-cache 1"
_SUFFIX = ".table"
_COMPILER = (
    "catalog/cache.py", "catalog/dialects.py", "catalog/entry.py", "catalog/fields.py", "catalog/reading.py",
    "documents.py", "terms.py", "yamltext.py",
)  # fmt: skip


def cache_folder() -> str:
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "pmuscan")


def cache_key(sources: Iterable[tuple[str, bytes]]) -> bytes:
    sums = [(name, len(data), zlib.crc32(data), zlib.adler32(data)) for name, data in sources]
    return json.dumps([__version__, _compiler_stamp(), sums]).encode()


@functools.cache
def _compiler_stamp() -> int:
    package, stamp = os.path.dirname(os.path.dirname(__file__)), 0
    for name in _COMPILER:
        with contextlib.suppress(OSError):
            stamp = zlib.crc32(read_file(os.path.join(package, name), limits.DOCUMENT_BYTES), stamp)
    return stamp


def _path(key: bytes) -> str:
    return os.path.join(cache_folder(), f"{zlib.crc32(key):08x}{zlib.adler32(key):08x}{_SUFFIX}")


def load(key: bytes) -> Contents | None:
    path = _path(key)
    try:
        magic, own_key, checksum, events, metrics = read_file(path, MOST_BYTES).split(b"\n")
        if (magic, own_key, checksum) != (_MAGIC, key, _checksum(events, metrics)):
            return None
        contents = _Cached(events, metrics)
    except (OSError, ValueError, TypeError):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # so that the least recently used go first
    return contents


def save(key: bytes, contents: Contents) -> None:
    from pmuscan.atomic import atomic_file
    from pmuscan.errors import InputError

    events, metrics = _dump([_rows(contents.events), contents.warnings]), _dump(_rows(contents.metrics))
    with contextlib.suppress(OSError, InputError):
        os.makedirs(cache_folder(), mode=0o700, exist_ok=True)
        with atomic_file(_path(key), overwrite=True) as output:
            output.write(b"\n".join((_MAGIC, key, _checksum(events, metrics), events, metrics)))
        _prune()


def _checksum(events: bytes, metrics: bytes) -> bytes:
    return b"%08x" % zlib.crc32(metrics, zlib.crc32(events))


def _dump(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _rows(scopes: dict[Scope, dict[str, Any]]) -> list[tuple[Scope, list[Any]]]:
    return [(scope, list(named.values())) for scope, named in scopes.items()]


class _Cached(Contents):
    def __init__(self, events: bytes, metrics: bytes) -> None:
        scopes, warnings = json.loads(events)
        self.events = {Scope(*scope): {row[0]: Entry._make(row) for row in rows} for scope, rows in scopes}
        self.warnings = [(file, cause) for file, cause in warnings]
        self._metrics = metrics

    @cached_property
    def metrics(self) -> dict[Scope, dict[str, MetricEntry]]:  # type: ignore[override]
        scopes = json.loads(self._metrics)
        return {Scope(*scope): {row[0].lower(): MetricEntry._make(row) for row in rows} for scope, rows in scopes}


def _prune() -> None:
    """Keeps the most recently used files. What a killed run left half-written ages out with them."""
    with os.scandir(cache_folder()) as entries:
        files = [(entry.stat(follow_symlinks=False), entry.path) for entry in entries if _SUFFIX in entry.name]
    total = 0
    for position, (status, path) in enumerate(sorted(files, key=lambda file: -file[0].st_mtime_ns)):
        total += status.st_size
        if position >= MOST_FILES or total > MOST_BYTES:
            with contextlib.suppress(OSError):
                os.unlink(path)
