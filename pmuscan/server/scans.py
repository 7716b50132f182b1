"""One good scan of a machine: small enough to keep for each of thousands, and enough to build the Machine again."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Sequence
from datetime import datetime, timezone
from typing import NamedTuple

from pmuscan import Machine
from pmuscan.catalog.compat import CompatSyntax
from pmuscan.catalog.tableset import Catalog
from pmuscan.server import bounds
from pmuscan.server.copies import Copy
from pmuscan.server.stamps import digest
from pmuscan.server.summaries import ScanFacts
from pmuscan.views.machines import pmus_document, processor_document


class Tables(NamedTuple):
    """Shared by all machines, so that a table is parsed and held once."""

    catalogs: Sequence[Catalog]
    compat_syntax: CompatSyntax
    stamp: str


def revision_of(copy: Copy, tables: Tables) -> str:
    return digest((copy.digest, tables.stamp))


class Scan:
    """Making one, and using its machine, takes the worker's lock."""

    def __init__(self, copy: Copy, tables: Tables) -> None:
        """Reads every table that the machine needs, which may be gone or broken later. Raises CatalogError."""
        self.copy = copy
        self.tables = tables
        self.revision = revision_of(copy, tables)
        machine = self.machine
        pmus_document(machine, machine.pmus.values())  # for its warnings
        names = {info.name for info in machine.events(deprecated=True)}
        names.update(machine.index.names(), machine.hardware.tracefs.find("*", "*"))
        names.update(metric.name for metric in machine.metrics())
        self._names = zlib.compress("\n".join(["", *sorted(filter(None, names)), ""]).lower().encode(errors="replace"))
        self.warnings = machine.warnings
        self.facts: ScanFacts = {
            "revision": self.revision,
            **processor_document(machine),
            "live": machine.hardware.root.live,
            "pmu_count": len(machine.pmus),
            "scanned": datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
        }

    @property
    def machine(self) -> Machine:
        return _build(self)

    def has(self, name: str) -> bool:
        """Whether it has an event or an available metric of this name. The machine need not be built for that."""
        return "\n" not in name and f"\n{name.lower()}\n".encode(errors="replace") in zlib.decompress(self._names)


@functools.lru_cache(maxsize=bounds.BUILT_MACHINES)
def _build(scan: Scan) -> Machine:
    copy, tables = scan.copy, scan.tables
    return Machine(copy.root(), tables.catalogs, copy.cpuid_override, tables.compat_syntax, ask_kernel=False)
