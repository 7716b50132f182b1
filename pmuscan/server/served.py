"""One served machine: its last good scan, and how that is kept up to date."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pmuscan.errors import CatalogError, PmuscanError, RootError
from pmuscan.machine import modeller
from pmuscan.roots.paths import MODEL, PRESET
from pmuscan.roots.root import open_root
from pmuscan.server.copies import Copy
from pmuscan.server.scans import Scan, Tables, revision_of
from pmuscan.server.stamps import file_stamp, hotplug_stamp, is_snapshot
from pmuscan.server.summaries import MachineSummary, ScanFacts, Status
from pmuscan.server.worker import LOCK
from pmuscan.sysfs.hardware import Hardware

# A root that takes longer to read in full is read so only every few rounds.
_READING_SECONDS_A_ROUND = 0.01
_READINGS = 4  # of a root that keeps changing, before a round gives up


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
        cpuid = cpuid or (os.environ.get("PERF_CPUID") if root is None else None)
        self._cpuid = (cpuid or "").strip() or None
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
            copy = self._good_copy(tables)
            cost = time.thread_time() - start
            self.state = self._updated(copy, tables)
        except PmuscanError as error:
            cost = time.thread_time() - start
            self.state = State(self.state.scan, str(error))
        is_settled = self._is_one_file() and not self.state.error
        self._rounds_to_full_read = math.inf if is_settled else cost / _READING_SECONDS_A_ROUND

    def _good_copy(self, tables: Tables) -> Copy:
        last = self.state.scan.copy if self.state.scan else None
        copy = self._steady_copy(last, tables)
        if last and copy is not last and (part := copy.part_lost_since(last)):
            raise RootError(part, "it is gone; put it back, or restart the service to do without it")
        return copy

    def _steady_copy(self, previous: Copy | None, tables: Tables) -> Copy:
        """A reading that overlaps a change mixes two states, so one counts only if it repeats the one before."""

        def model(cpu: str, warn: Callable[[str], None]) -> Mapping[str, Any]:
            with LOCK:  # a cpu: root is made from the shared tables
                return modeller(tables.catalogs)(cpu, warn)

        for _ in range(_READINGS):
            copy = Copy(Hardware(open_root(self.root, model), self._cpuid))
            if previous and previous.digest == copy.digest:
                return previous
            if self._is_one_file():
                return copy
            previous = copy
        raise RootError(self.root or "this machine", "it keeps changing while it is read")

    def _updated(self, copy: Copy, tables: Tables) -> State:
        try:
            return State(self._scan(copy, tables))
        except CatalogError as error:
            if self.state.scan is None:
                raise
            # PMUs still come and go while a table is broken.
            return State(self._scan(copy, self.state.scan.tables), str(error))

    def _scan(self, copy: Copy, tables: Tables) -> Scan:
        if self.state.scan and self.state.scan.revision == revision_of(copy, tables):
            return self.state.scan
        with LOCK:
            return Scan(copy, tables)

    def _root_stamp(self) -> object:
        if self.state.scan and self.state.scan.copy.disk:
            return hotplug_stamp(self.state.scan.copy.disk)
        return self.root and file_stamp(self.root)

    def _is_one_file(self) -> bool:
        """A folder has many more files than its stamp covers, and a YAML machine may extend others."""
        return self.root is not None and (self.root.startswith((PRESET, MODEL)) or is_snapshot(self.root))
