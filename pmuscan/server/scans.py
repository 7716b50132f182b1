"""One good scan of a machine: small enough to keep for each of thousands, and enough to build the Machine again."""

from __future__ import annotations

import functools
import hashlib
import marshal
import threading
import zlib
from collections.abc import Iterable, Sequence
from datetime import datetime, timezone
from typing import Annotated, NamedTuple, TypedDict, cast

from pmuscan import Machine
from pmuscan.catalog.compat import CompatSyntax
from pmuscan.catalog.tableset import Catalog
from pmuscan.fileio.files import DiskFiles, Files, MemoryFiles
from pmuscan.roots.capture import capture
from pmuscan.roots.paths import CPUS, DEVICES, SYSCTL, TRACEFS
from pmuscan.roots.root import Root
from pmuscan.server import bounds
from pmuscan.sysfs.hardware import Hardware
from pmuscan.views import CpuList, Note
from pmuscan.views.machines import pmus_document

LOCK = threading.Lock()  # held by whoever uses a machine: machines and their shared tables are not thread-safe
_MACHINE_PARTS = (DEVICES, CPUS, f"{CPUS}/online", "proc/cpuinfo", SYSCTL)
_PMU_PARTS = ("type", "format", "events", "caps")


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()[:16]


class FrozenRoot:
    """A root's files as they were at one moment. A served machine reads only these, whatever becomes of the root.

    They are compressed, as the service holds them for every machine.
    """

    def __init__(self, hardware: Hardware) -> None:
        root = hardware.root
        contents = capture(root.files, hardware.warn, live=root.live)
        # A capture leaves out the tracepoints that users add.
        for name, number in hardware.tracefs.find("*", "*").items():
            contents[f"{TRACEFS[0]}/events/{name.replace(':', '/', 1)}/id"] = b"%d" % number
        self.cpuid, self.cpuid_override = hardware.cpuid, hardware.cpus.override
        self.disk = root.files if isinstance(root.files, DiskFiles) else None
        self.closed = {folder: error.args for folder, error in hardware.tracefs.closed.items()}
        self.where = (self.disk or MemoryFiles(root.label, {})).where
        self._root = root._replace(files=Files(), warnings=list(hardware.reader.warnings))
        self._packed = zlib.compress(marshal.dumps(contents), 1)
        self.digest = digest((sorted(contents.items()), self.cpuid_override, self._root.warnings, self.closed))

    def root(self) -> Root:
        return self._root._replace(files=_FrozenFiles(self, marshal.loads(zlib.decompress(self._packed))))

    def part_lost_since(self, earlier: FrozenRoot) -> str | None:
        """A part of a folder that is gone, although no kernel takes it away from a machine that stays the same."""
        if not self.disk or self.cpuid not in (None, earlier.cpuid):
            return None
        before, now = earlier.root().files, self.root().files
        if before.names(DEVICES) and not now.names(DEVICES):
            return self.disk.where(f"{DEVICES}/*")
        parts = list(_MACHINE_PARTS)
        for name in sorted(before.names(DEVICES)):
            folder = f"{DEVICES}/{name}"
            if now.is_dir(folder) or self.disk.link_target(folder):  # else the PMU was removed, as drivers do
                parts += [folder, *(f"{folder}/{part}" for part in _PMU_PARTS)]
        lost = (part for part in parts if _has(before, part) and not _has(now, part))
        # A folder that was emptied is not captured, but it was not lost.
        return next((self.disk.where(part) for part in lost if not self.disk.is_dir(part)), None)


class _FrozenFiles(MemoryFiles):
    """Messages name the root's own paths, and a tracefs that was closed to us still is."""

    def __init__(self, frozen: FrozenRoot, contents: dict[str, bytes]) -> None:
        super().__init__("", contents)
        self._frozen = frozen

    def names(self, path: str) -> list[str]:
        if path in self._frozen.closed:
            raise OSError(*self._frozen.closed[path])
        return super().names(path)

    def where(self, path: str) -> str:
        return self._frozen.where(path)


def _has(files: Files, path: str) -> bool:
    return files.is_dir(path) or files.head(path, 1) is not None


class Tables(NamedTuple):
    """Shared by all machines, so that a table is parsed and held once."""

    catalogs: Sequence[Catalog]
    compat_syntax: CompatSyntax
    stamp: str
    options: Sequence[str]  # that give a command the same tables


class ScanFacts(TypedDict, total=False):
    revision: Annotated[str, Note("Changes whenever an answer may have.")]
    scanned: Annotated[str, Note(format="date-time")]
    live: bool
    arch: str | None
    cpuid: str | None
    online_cpus: CpuList | None
    present_cpus: CpuList | None
    pmu_count: int
    options: Annotated[list[str], Note("What a command needs besides the root to answer as the service does.")]
    vendor_metrics: Annotated[bool, Note("A catalog has given it metrics besides the std ones.")]


class Scan:
    """Making one, and using its machine, takes LOCK."""

    def __init__(self, frozen: FrozenRoot, tables: Tables) -> None:
        """Reads every table that the machine needs, which may be gone or broken later. Raises CatalogError."""
        self.frozen = frozen
        self.tables = tables
        self.revision = digest((frozen.digest, tables.stamp))
        machine = self.machine
        document = pmus_document(machine, machine.pmus.values())  # all of them, for their warnings
        names = {info.name for info in machine.events(deprecated=True)}
        names.update(machine.index.names(), machine.hardware.tracefs.find("*", "*"))
        names.update(name for metric in machine.metrics() for name in (metric.name, *metric.groups))
        self._names = zlib.compress("\n".join(["", *sorted(filter(None, names)), ""]).lower().encode(errors="replace"))
        self.warnings = machine.warnings
        self.facts: ScanFacts = {
            "revision": self.revision,
            **cast(ScanFacts, {key: value for key, value in document.items() if key != "pmus"}),
            "live": machine.hardware.root.live,
            "pmu_count": len(machine.pmus),
            "options": [*tables.options, *(["--cpuid", frozen.cpuid_override] if frozen.cpuid_override else [])],
            "vendor_metrics": machine.metric_index.has_vendor_metrics(),
            "scanned": datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
        }

    @property
    @functools.lru_cache(maxsize=bounds.BUILT_MACHINES)  # noqa: B019 - one cache for all scans is the bound
    def machine(self) -> Machine:
        frozen, tables = self.frozen, self.tables
        return Machine(frozen.root(), tables.catalogs, frozen.cpuid_override, tables.compat_syntax, ask_kernel=False)

    def has(self, name: str) -> bool:
        """Whether it has an event, an available metric or a group of this name. It need not be built for that."""
        return "\n" not in name and f"\n{name.lower()}\n".encode(errors="replace") in zlib.decompress(self._names)
