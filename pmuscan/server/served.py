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
from pmuscan.server.summaries import MachineSummary, ScanFacts, Status, cpus_document
from pmuscan.server.worker import LOCK
from pmuscan.views.pmus import pmus_document, processor_document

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
    facts: ScanFacts
    warnings: list[str]


class State(NamedTuple):
    """Replaced whole, so a request never sees half of a change."""

    scan: Scan | None = None
    error: str | None = None

    @property
    def status(self) -> Status:
        return "unusable" if self.scan is None else "stale" if self.error else "ok"

    def summary(self, name: str) -> MachineSummary:
        facts, warnings = (self.scan.facts, self.scan.warnings) if self.scan else (ScanFacts(), [])
        return {"name": name, "status": self.status, "error": self.error, **facts, "warnings": warnings}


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
        machine = Machine(bare.hardware.root, tables.catalogs, bare.hardware.cpus.override, tables.compat_syntax)
        with LOCK:
            _read_everything(machine)
        facts: ScanFacts = {
            "revision": revision,
            **processor_document(machine),
            "live": machine.hardware.root.live,
            "pmu_count": len(machine.pmus),
            "scanned": datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
        }
        return Scan(machine, tables, revision, facts, machine.warnings)

    def _root_stamp(self) -> object:
        if self.state.scan and is_on_disk(self.state.scan.machine):
            return hotplug_stamp(self.state.scan.machine.hardware.root.files)
        return self.root and file_stamp(self.root)

    def _stamp_tells_all(self) -> bool:
        """A folder has many more files than its stamp covers, and a YAML machine may extend others."""
        return self.root is not None and (self.root.startswith(PRESET) or is_snapshot(self.root))


def _contents_digest(bare: Machine) -> str:
    contents = capture(bare.hardware.root.files, bare.hardware.reader.warn, live=bare.hardware.root.live)
    # A capture leaves out the tracepoints that users add.
    return digest(
        (sorted(contents.items()), bare.hardware.tracefs.find("*", "*"), bare.hardware.cpus.override, bare.warnings)
    )


def _read_everything(machine: Machine) -> None:
    """A machine reads on first use, and by a later request its files may be gone or broken."""
    pmus_document(machine, machine.pmus.values())
    cpus_document(machine)
    machine.events(deprecated=True)
    machine.index.names()
    machine.metrics(unavailable=True)
    machine.hardware.tracefs.find("*", "*")
    with contextlib.suppress(perfdata.PerfDataError):  # that costs only the metadata routes, which tell it
        perfdata.machine_bytes(machine)
