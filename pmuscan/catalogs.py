"""The user's added catalogs, which every later scan() uses."""

import os

from pmuscan.machine import Machine, Path, scan
from pmuscan.store import editing
from pmuscan.store.editing import remove
from pmuscan.store.registry import AddedCatalog
from pmuscan.store.registry import added_catalogs as added
from pmuscan.store.sources import UPSTREAM, Progress

__all__ = ["AddedCatalog", "add", "added", "fetch", "remove"]


def add(
    source: Path,
    *,
    name: str | None = None,
    ref: str | None = None,
    machine: Machine | None = None,
    progress: Progress | None = None,
) -> AddedCatalog:
    """Stores the tables of a folder, file, tar archive, http(s) or git URL, or of "perf".

    A table with neither mapfile nor Compat is bound to the CPU id of `machine`, by default this one.
    A broken table is refused if it is for that machine, and otherwise left out and named in `warnings`.
    """

    def cpuids() -> list[str]:
        target = machine or scan(builtin=False, user_catalogs=False)
        return list(filter(None, dict.fromkeys([target.cpuid, *map(target.cpuid_of, target.core_pmus)])))

    return editing.add(os.fspath(source), cpuids, name, ref, progress)


def fetch(
    *,
    url: str = UPSTREAM,
    ref: str | None = None,
    name: str = "linux",
    machine: Machine | None = None,
    progress: Progress | None = None,
) -> AddedCatalog:
    """Stores the tables of upstream Linux, at a tag, branch or commit if `ref` gives one."""
    return add(url, name=name, ref=ref, machine=machine, progress=progress)
