"""Cheap looks at roots and tables. A stamp that differs from the last one is a reason to read again."""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
from collections.abc import Iterable

from pmuscan import limits
from pmuscan.catalog.table import is_table_file
from pmuscan.catalog.tableset import MAPFILE
from pmuscan.fileio.files import Files, read_head
from pmuscan.roots.paths import CPUS, DEVICES
from pmuscan.roots.snapshot import MAGIC
from pmuscan.store import store_folder
from pmuscan.store.registry import MANIFEST

_CLOCK_STEP_SECONDS = 2


def file_stamp(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError as error:
        return error.errno
    # Two writes within one step of the file system's clock look alike, so a young file's stamp changes once more.
    is_young = abs(time.time() - status.st_ctime) < _CLOCK_STEP_SECONDS
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, is_young


def hotplug_stamp(files: Files) -> object:
    """The PMUs with their types and CPUs. A driver that is loaded again keeps its name and gets another type."""
    try:
        paths = [f"{CPUS}/online", f"{CPUS}/present"]
        paths += [f"{DEVICES}/{pmu}/{name}" for pmu in sorted(files.names(DEVICES)) for name in ("type", "cpus")]
    except OSError as error:
        return error.errno
    return digest((path, _contents(files, path)) for path in paths)


def _contents(files: Files, path: str) -> object:
    try:
        return files.head(path, limits.SYSFS_FILE_BYTES)
    except OSError as error:
        return error.errno


def tables_stamp(catalogs: Iterable[str]) -> str:
    """Of the named catalogs and the added ones. An add or a remove always replaces a manifest."""
    paths = []
    for catalog in filter(None, catalogs):
        inside = _files_below(catalog) if os.path.isdir(catalog) else None
        paths += [catalog] if inside is None else inside
        if os.path.basename(catalog) == MAPFILE:
            paths += _files_below(os.path.dirname(catalog) or ".")
    with contextlib.suppress(OSError):
        store = store_folder()
        paths += [os.path.join(store, name) for name in sorted(os.listdir(store)) if name.endswith(MANIFEST)]
    return digest((path, file_stamp(path)) for path in paths)


def _files_below(folder: str) -> list[str]:
    # A kernel checkout has too many other files to walk every few seconds.
    tables = os.path.join(folder, "tools/perf/pmu-events/arch")
    found = []
    for parent, folders, names in os.walk(tables if os.path.isdir(tables) else folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [os.path.join(parent, name) for name in sorted(names) if name == MAPFILE or is_table_file(name)]
    return found


def is_snapshot(path: str) -> bool:
    try:
        return read_head(path, len(MAGIC)).lower() == MAGIC.encode()
    except OSError:
        return False


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()[:16]
