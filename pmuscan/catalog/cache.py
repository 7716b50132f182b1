"""Compiled tables on disk, so that a run need not parse megabytes of JSON.

A cache file is named by the checksums of the very bytes it was compiled from, and by the code that compiled them,
so an edit is a miss and no clock is trusted. It holds only text. Any failure to read or write it is a miss too.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import zlib
from collections.abc import Iterable
from functools import cached_property

from pmuscan.catalog.entry import Contents, Entry, LazyEntries, MetricEntry, Scope
from pmuscan.files import read_file
from pmuscan.version import __version__

MOST_FILES = 64
MOST_BYTES = 256 << 20

_MAGIC = b"pmuscan-cache 1"
_SUFFIX = ".table"
_ROW, _FIELD = "\x1e", "\x1f"
_COMPILER = (
    "catalog/cache.py", "catalog/dialects.py", "catalog/entry.py", "catalog/fields.py", "catalog/reading.py",
    "documents.py", "terms.py", "yamltext.py",
)  # fmt: skip


def cache_folder() -> str:
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "pmuscan")


def cache_key(sources: Iterable[tuple[str, bytes]]) -> bytes:
    sums = [(name, len(data), zlib.crc32(data)) for name, data in sources]
    return json.dumps([__version__, _compiler_stamp(), sums]).encode()


@functools.cache
def _compiler_stamp() -> list[tuple[int, int]]:
    """Tells apart two checkouts with one version number."""
    package, stamp = os.path.dirname(os.path.dirname(__file__)), []
    for name in _COMPILER:
        with contextlib.suppress(OSError):
            status = os.stat(os.path.join(package, name))
            stamp.append((status.st_size, status.st_mtime_ns))
    return stamp


def _path(key: bytes) -> str:
    return os.path.join(cache_folder(), f"{zlib.crc32(key):08x}{zlib.adler32(key):08x}{_SUFFIX}")


def load(key: bytes) -> Contents | None:
    path = _path(key)
    try:
        magic, own_key, checksum, body = read_file(path, MOST_BYTES).split(b"\n", 3)
        if (magic, own_key, checksum) != (_MAGIC, key, _checksum(body)):
            return None
        contents = _Cached(body)
    except (OSError, ValueError, TypeError):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # so that the least recently used go first
    return contents


def save(key: bytes, contents: Contents) -> None:
    from pmuscan.atomic import atomic_file
    from pmuscan.errors import InputError

    with contextlib.suppress(OSError, InputError, ValueError):
        body = _body(contents)
        os.makedirs(cache_folder(), mode=0o700, exist_ok=True)
        with atomic_file(_path(key), overwrite=True) as output:
            output.write(b"\n".join((_MAGIC, key, _checksum(body), body)))
        _prune()


def _checksum(body: bytes) -> bytes:
    return b"%08x" % zlib.crc32(body)


def _body(contents: Contents) -> bytes:
    """A line of JSON for the scopes and names, one for the metrics, and then the events' rows."""
    scopes = [(scope, list(named)) for scope, named in contents.events.items()]
    metrics = [(scope, list(named.values())) for scope, named in contents.metrics.items()]
    rows = [
        (entry.terms, entry.topic, entry.scale_unit, entry.flags, entry.description, entry.long_description, entry.file)
        for named in contents.events.values()
        for entry in named.values()
    ]
    texts = [_FIELD.join(row) for row in rows]
    if any(_ROW in text or text.count(_FIELD) != len(row) - 1 for text, row in zip(texts, rows, strict=True)):
        raise ValueError("a text holds a separator")
    return "\n".join((json.dumps([scopes, contents.warnings]), json.dumps(metrics), _ROW.join(texts))).encode()


def _entry(name: str, row: str) -> Entry:
    terms, topic, scale_unit, flags, brief, long, file = row.split(_FIELD)
    return Entry(name, terms, topic, scale_unit, "d" in flags, "p" in flags, "q" in flags, brief, long, file)


class _Cached(Contents):
    def __init__(self, body: bytes) -> None:
        index, self._metrics, text = body.split(b"\n", 2)
        scopes, warnings = json.loads(index)
        rows = iter(text.decode().split(_ROW))
        self.events = {
            Scope(*scope): LazyEntries(dict(zip(names, rows, strict=False)), _entry) for scope, names in scopes
        }
        self.warnings = [(file, cause) for file, cause in warnings]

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
