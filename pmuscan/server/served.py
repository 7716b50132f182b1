"""One served machine: its last good scan, and how that is kept up to date."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Sequence
from datetime import datetime, timezone
from typing import NamedTuple

from pmuscan import Machine, perfdata, scan
from pmuscan.catalog.compat import CompatSyntax
from pmuscan.catalog.tableset import Catalog
from pmuscan.errors import CatalogError, PmuscanError
from pmuscan.roots.capture import capture
from pmuscan.roots.paths import PRESET
from pmuscan.server.stamps import digest, file_stamp, hotplug_stamp, is_on_disk, is_snapshot
from pmuscan.views import Document, pmus_document

# A root that takes longer to read in full is read so only every few rounds.
_READING_SECONDS_A_ROUND = 0.01


class Tables(NamedTuple):
    """Shared by all machines, so that a table is parsed and held once."""

    catalogs: Sequence[Catalog]
    compat_syntax: CompatSyntax
    stamp: str


class Scan(NamedTuple):
    machine: Machine  # only a job of the worker may use it
    tables: Tables
    revision: str
    facts: Document
    cpus: list[Document]
    warnings: list[str]


class State(NamedTuple):
    """Replaced whole, so a request never sees half of a change."""

    scan: Scan | None = None
    error: str | None = None

    @property
    def status(self) -> str:
        return "unusable" if self.scan is None else "stale" if self.error else "ok"


class Served:
    def __init__(self, root: str | None, cpuid: str | None = None) -> None:
        self.root = root
        self.state = State()
        self._cpuid = cpuid
        self._stamps: object = None
        self._rounds_to_full_read = math.inf

    def refresh(self, tables: Tables) -> None:
        """One round. What goes wrong is kept in the state, beside the last good scan."""
        self._rounds_to_full_read -= 1
        stamps = self._root_stamp(), tables.stamp
        if stamps == self._stamps and self._rounds_to_full_read > 0:
            return
        self._stamps = stamps
        start = time.thread_time()
        try:
            bare = scan(self.root, cpuid=self._cpuid, builtin=False, user_catalogs=False)
            contents = _contents_digest(bare)
            cost = time.thread_time() - start
            self.state = self._updated(bare, contents, tables)
        except PmuscanError as error:
            cost = time.thread_time() - start
            self.state = State(self.state.scan, str(error))
        is_settled = self._stamp_tells_all() and not self.state.error
        self._rounds_to_full_read = math.inf if is_settled else cost / _READING_SECONDS_A_ROUND

    def _updated(self, bare: Machine, contents: str, tables: Tables) -> State:
        try:
            return State(self._scan(bare, contents, tables))
        except CatalogError as error:
            if self.state.scan is None:
                raise
            # PMUs still come and go while a table is broken.
            return State(self._scan(bare, contents, self.state.scan.tables), str(error))

    def _scan(self, bare: Machine, contents: str, tables: Tables) -> Scan:
        revision = digest((contents, tables.stamp))
        if self.state.scan and self.state.scan.revision == revision:
            return self.state.scan
        machine = Machine(bare.root, tables.catalogs, bare.cpus.override, tables.compat_syntax)
        _read_everything(machine)
        facts = {key: value for key, value in pmus_document(machine, ()).items() if key != "pmus"}
        facts |= {
            "live": machine.root.live,
            "pmu_count": len(machine.pmus),
            "scanned": datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
        }
        return Scan(machine, tables, revision, facts, _cpus(machine), machine.warnings)

    def _root_stamp(self) -> object:
        if self.state.scan and is_on_disk(self.state.scan.machine):
            return hotplug_stamp(self.state.scan.machine.root.files)
        return self.root and file_stamp(self.root)

    def _stamp_tells_all(self) -> bool:
        """A folder has many more files than its stamp covers, and a YAML machine may extend others."""
        return self.root is not None and (self.root.startswith(PRESET) or is_snapshot(self.root))


def _contents_digest(bare: Machine) -> str:
    contents = capture(bare.root.files, bare.reader.warn, live=bare.root.live)
    # A capture leaves out the tracepoints that users add.
    return digest((sorted(contents.items()), bare.tracefs.find("*", "*"), bare.cpus.override, bare.warnings))


def _read_everything(machine: Machine) -> None:
    """A machine reads on first use, and by a later request its files may be gone or broken."""
    pmus_document(machine, machine.pmus.values())
    machine.events(deprecated=True)
    machine.index.names()
    machine.metrics(unavailable=True)
    machine.tracefs.find("*", "*")
    with contextlib.suppress(perfdata.PerfDataError):  # that costs only the metadata routes, which tell it
        perfdata.machine_bytes(machine)


def _cpus(machine: Machine) -> list[Document]:
    def number(cpu: int, name: str) -> int | None:
        text = machine.cpus.topology(cpu, name) or ""
        return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None

    named = {cpu for pmu in machine.core_pmus for cpu in pmu.cpus or ()}
    online = named if machine.online_cpus is None else set(machine.online_cpus)
    return [
        {
            "cpu": cpu,
            "online": cpu in online,
            "package": number(cpu, "physical_package_id"),
            "thread_siblings": machine.cpus.topology(cpu, "thread_siblings_list"),
        }
        for cpu in sorted({*(machine.cpus.present or ()), *online})
    ]
