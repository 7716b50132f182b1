"""A root's files as they were at one moment. A served machine reads only these, whatever becomes of the root."""

from __future__ import annotations

import marshal
import zlib
from collections.abc import Callable, Iterator, Mapping

from pmuscan.fileio.files import DiskFiles, Files, MemoryFiles
from pmuscan.roots.capture import Contents, capture
from pmuscan.roots.paths import CPUS, DEVICES, SYSCTL, TRACEFS
from pmuscan.roots.root import Root
from pmuscan.server.stamps import digest
from pmuscan.sysfs.hardware import Hardware

_MACHINE_PARTS = (DEVICES, CPUS, f"{CPUS}/online", "proc/cpuinfo", SYSCTL)
_PMU_PARTS = ("type", "format", "events", "caps")


class Copy:
    """Compressed, as the service holds one for every machine."""

    def __init__(self, hardware: Hardware) -> None:
        root = hardware.root
        contents = capture(root.files, hardware.warn, live=root.live)
        # A capture leaves out the tracepoints that users add.
        for name, number in hardware.tracefs.find("*", "*").items():
            contents[f"{TRACEFS[0]}/events/{name.replace(':', '/', 1)}/id"] = b"%d" % number
        self.cpuid, self.cpuid_override = hardware.cpuid, hardware.cpus.override
        self.disk = root.files if isinstance(root.files, DiskFiles) else None
        self._closed = dict(_closed_tracefs(root.files))
        self._root = root._replace(files=Files(), warnings=list(hardware.reader.warnings))
        self._packed = zlib.compress(marshal.dumps(contents), 1)
        self.digest = digest((sorted(contents.items()), self.cpuid_override, self._root.warnings, self._closed))

    def root(self) -> Root:
        contents: Contents = marshal.loads(zlib.decompress(self._packed))
        where = (self.disk or MemoryFiles(self._root.label, {})).where
        return self._root._replace(files=_CopiedFiles(contents, where, self._closed))

    def part_lost_since(self, earlier: Copy) -> str | None:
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
        # A folder that was emptied is not in a copy, but it was not lost.
        return next((self.disk.where(part) for part in lost if not self.disk.is_dir(part)), None)


class _CopiedFiles(MemoryFiles):
    """Messages name the root's own paths, and a tracefs that was closed to us still is."""

    def __init__(
        self, contents: Contents, where: Callable[[str], str], closed: Mapping[str, tuple[object, ...]]
    ) -> None:
        super().__init__("", contents)
        self._where = where
        self._closed = closed

    def names(self, path: str) -> list[str]:
        if path in self._closed:
            raise OSError(*self._closed[path])
        return super().names(path)

    def where(self, path: str) -> str:
        return self._where(path)


def _closed_tracefs(files: Files) -> Iterator[tuple[str, tuple[object, ...]]]:
    for folder in (f"{mount}/events" for mount in TRACEFS):
        try:
            if files.names(folder):
                return
        except OSError as error:
            yield folder, error.args


def _has(files: Files, path: str) -> bool:
    return files.is_dir(path) or files.head(path, 1) is not None
