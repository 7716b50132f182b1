"""A table: the files that are loaded together for one CPU or one SoC. It is read on first use.

It is then kept compiled on disk, so that a run need not parse megabytes of JSON. A cache file is named by the checksums
of the very bytes it was compiled from, and by the code that compiled them, so an edit is a miss and no clock is
trusted. It holds only text. Any failure to read or write it is a miss too.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from pmuscan import abi, catalog, fileio, limits
from pmuscan.catalog.entry import Contents, CounterCount, Entry, LazyEntries, MetricEntry, Scope
from pmuscan.errors import CatalogError, InputError
from pmuscan.fileio.files import YAML_SUFFIXES, Files, blaming, read_file
from pmuscan.version import __version__

if TYPE_CHECKING:
    from pmuscan.catalog.fields import Fields


MOST_FILES = 64
MOST_BYTES = 256 << 20

_MAGIC = b"pmuscan-cache 1"
_SUFFIX = ".table"
_FIELD, _ROW = "\x1f", "\x1e"

Source = tuple[Files, str]  # a file, and the file source that it is in


def is_table_file(path: str) -> bool:
    lower = path.lower()
    return lower.endswith((".json", *YAML_SUFFIXES)) and not lower.endswith("metricgroups.json")


def read_source(files: Files, path: str) -> bytes:
    with blaming(files.where(path), CatalogError):
        data = files.read(path, limits.DOCUMENT_BYTES)
    if data is None:
        raise CatalogError(files.where(path), "no such file, or a link that leads nowhere")
    return data


class Table:
    """`standard` holds what ArchStdEvent can name; `unit` is for entries that have none."""

    def __init__(
        self, files: Files, name: str, paths: Sequence[str], standard: Sequence[Source] = (), unit: str = ""
    ) -> None:
        self.files = files
        self.name = name
        self.paths = paths
        self.standard = standard
        self.unit = unit

    @cached_property
    def contents(self) -> Contents:
        # Each file is dropped once it is summed, as fresh memory costs more than reading.
        contents = _load(self._cache_key(read_source(*source) for source in self._sources))
        if contents is None:
            texts = [read_source(*source) for source in self._sources]
            contents = self._compile(texts[: len(self.paths)], texts[len(self.paths) :])
            _save(self._cache_key(texts), contents)
        return contents

    @property
    def _sources(self) -> list[Source]:
        return [*((self.files, path) for path in self.paths), *self.standard]

    def _cache_key(self, texts: Iterable[bytes]) -> bytes:
        sums = [(len(data), zlib.crc32(data)) for data in texts]
        layout = self.paths, [path for _, path in self.standard], self.unit
        return ascii([__version__, _compiler_stamp(), layout, sums]).encode()

    def may_define(self, name: str) -> bool:
        """A quick look at the bytes, to spare reading the tables that cannot hold a lower-case name."""
        needle = name.encode(errors="replace")
        whole_word = re.compile(re.escape(needle) + rb"(?![\w.\-])(?<![\w.\-]" + b"." * len(needle) + b")")
        texts = (read_source(self.files, path).lower().replace(b"\0", b"") for path in self.paths)
        return any(map(whole_word.search, texts))

    def _compile(self, texts: Sequence[bytes], standard_texts: Sequence[bytes]) -> Contents:
        from pmuscan.catalog.builtin import builtin_standard
        from pmuscan.catalog.dialects import NoTable, table_document
        from pmuscan.catalog.tablefile import read_table, standard_entries

        @functools.cache
        def standard() -> Mapping[str, Fields]:
            documents = []
            for (files, path), data in zip(self.standard, standard_texts, strict=True):
                with contextlib.suppress(NoTable):
                    documents.append(table_document(data, files.where(path)))
            return builtin_standard() | standard_entries(documents)

        contents, strangers = Contents(), []
        for path, data in zip(self.paths, texts, strict=True):
            try:
                read_table(contents, data, path, self.files.where(path), standard, self.unit)
            except NoTable as error:
                strangers.append(error)
                contents.passed_over.append(path)
                contents.warnings.append((path, "passed over, as it is no event table"))
        if strangers and len(strangers) == len(self.paths):
            raise CatalogError(strangers[0].path, strangers[0].cause, strangers[0].line)
        return contents


def cache_folder() -> str:
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "pmuscan")


@functools.cache
def _compiler_stamp() -> int:
    """Tells apart two checkouts with one version number, by every source file of the packages that compile a table."""
    folders = (folder for package in (abi, fileio, catalog) for folder in package.__path__)
    sources = sorted(entry.path for folder in folders for entry in os.scandir(folder) if entry.name.endswith(".py"))
    return zlib.crc32(repr([(status.st_size, status.st_mtime_ns) for status in map(os.stat, sources)]).encode())


def _path(key: bytes) -> str:
    return os.path.join(cache_folder(), f"{zlib.crc32(key):08x}{zlib.adler32(key):08x}{_SUFFIX}")


def _load(key: bytes) -> Contents | None:
    path = _path(key)
    try:
        data, start = read_file(path, MOST_BYTES), b"\n".join((_MAGIC, key, b""))
        body = memoryview(data)[len(start) + 8 :]  # megabytes, so not copied
        if not data.startswith(start + _checksum(body)):
            return None
        if os.access(path, os.W_OK):
            os.utime(path)  # so that the least recently used go first
        return _Cached(body)
    except (OSError, ValueError, TypeError):
        return None


def _save(key: bytes, contents: Contents) -> None:
    from pmuscan.fileio.atomic import atomic_file, undisturbed

    with contextlib.suppress(OSError, InputError, ValueError):
        body = _body(contents)
        os.makedirs(cache_folder(), mode=0o700, exist_ok=True)
        with undisturbed(), atomic_file(_path(key), overwrite=True) as output:
            output.write(b"\n".join((_MAGIC, key, _checksum(body) + body)))
        _prune()


def _checksum(body: bytes | memoryview) -> bytes:
    return b"%08x" % zlib.crc32(body)


def _body(contents: Contents) -> bytes:
    """The size of the index, the index, then a piece for the metrics and one for each event."""
    import json

    pieces = [json.dumps([(scope, list(named.values())) for scope, named in contents.metrics.items()]).encode()]
    for entry in (entry for named in contents.events.values() for entry in named.values()):
        texts = entry.topic, entry.description, entry.long_description, entry.file
        pieces.append(_row(entry.terms, entry.scale_unit, entry.flags, entry.fact_text, *texts))
    rows = [_row(*map(str, itertools.accumulate(map(len, pieces)))), _row(*contents.passed_over)]
    rows += [_row("events", *scope, *named) for scope, named in contents.events.items()]
    rows += [_row("counters", unit, *map(str, count)) for unit, count in contents.counters.items()]
    rows += [_row("warning", *warning) for warning in contents.warnings]
    index = _ROW.encode().join(rows)
    return b"".join((b"%08x" % len(index), index, *pieces))


def _row(*texts: str) -> bytes:
    if any(_FIELD in text or _ROW in text for text in texts):
        raise ValueError("a text holds a separator")
    return _FIELD.join(texts).encode()


class _Cached(Contents):
    def __init__(self, body: memoryview) -> None:
        start = 8 + int(bytes(body[:8]), 16)
        ends, passed_over, *rows = (row.split(_FIELD) for row in str(body[8:start], "utf-8").split(_ROW))
        self._ends, self._pieces, numbers = list(map(int, ends)), body[start:], itertools.count()
        self.events, self.counters, self.warnings, self.passed_over = {}, {}, [], list(filter(None, passed_over))
        for kind, *cells in rows:
            if kind == "events":
                self.events[Scope(*cells[:3])] = LazyEntries(dict(zip(cells[3:], numbers, strict=False)), self._entry)
            elif kind == "counters":
                self.counters[cells[0]] = CounterCount(int(cells[1]), int(cells[2]))
            else:
                self.warnings.append((cells[0], cells[1]))

    def _entry(self, name: str, number: int) -> Entry:
        row = str(self._pieces[self._ends[number] : self._ends[number + 1]], "utf-8")
        terms, scale_unit, flags, facts, topic, brief, long, file = row.split(_FIELD)
        return Entry(name, terms, topic, scale_unit, "d" in flags, "p" in flags, "q" in flags, brief, long, file, facts)

    @cached_property
    def metrics(self) -> dict[Scope, dict[str, MetricEntry]]:  # type: ignore[override]
        import json

        scopes = json.loads(bytes(self._pieces[: self._ends[0]]))
        return {Scope(*scope): {row[0].lower(): MetricEntry._make(row) for row in rows} for scope, rows in scopes}


def _prune() -> None:
    """Keeps the most recently used files. What a killed run left half-written ages out with them."""
    with os.scandir(cache_folder()) as entries:
        files = [(entry.stat(follow_symlinks=False), entry.path) for entry in entries if _SUFFIX in entry.name]
    total = 0
    for position, (status, path) in enumerate(sorted(files, key=lambda file: -file[0].st_mtime_ns)):
        total += status.st_size
        if position >= MOST_FILES or total > MOST_BYTES:
            os.unlink(path)
