"""What a machine's files say, before any event table is consulted."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from pmuscan import limits
from pmuscan.abi.cpuids import arch_family, format_midr, is_big_endian
from pmuscan.abi.pmunames import natural_key
from pmuscan.errors import RootError
from pmuscan.fileio.files import blaming, cause_of
from pmuscan.roots.paths import BYTE_ORDER, DEVICES, ORIGIN, SYSCTL, Origin, links_to_host
from pmuscan.roots.root import Root
from pmuscan.sysfs.cpus import Cpus
from pmuscan.sysfs.pmu import Pmu
from pmuscan.sysfs.reader import Reader

if TYPE_CHECKING:
    from pmuscan.abi.attr import ByteOrder
    from pmuscan.sysfs.topology import Topology
    from pmuscan.sysfs.tracefs import Tracefs

MODEL_NOTICE = (
    "this is a model of a CPU's core PMUs; type numbers other than the fixed ones (0 to 5) must be read on the real "
    "machine, from /sys/bus/event_source/devices/PMU/type"
)


class Hardware:
    """The PMUs are listed now; every other file is read on first use, and never again."""

    def __init__(self, root: Root, cpuid: str | None = None) -> None:
        self.root = root
        self.reader = Reader(root.files)
        self.warn = self.reader.warn
        for warning in root.warnings:
            self.warn(str(warning))
        if self.origin == "model":
            self.warn(MODEL_NOTICE)
        folders = self._pmu_folders()
        self.cpus = cpus = Cpus(self.reader, folders, live=root.live, override=cpuid)
        found = [Pmu(name, files, self.reader, cpus) for name, files in folders.items()]
        self.core_pmus = tuple(pmu for pmu in found if pmu.kind == "core")
        # Core PMUs first, as perf orders events.
        self.pmus: Mapping[str, Pmu] = {pmu.name: pmu for pmu in (*self.core_pmus, *found)}

    @property
    def arch(self) -> str | None:
        """As `uname -m` spells it."""
        return self.cpus.arch

    @property
    def cpuid(self) -> str | None:
        """As perf's mapfiles spell it. On arm64 it is the first online CPU's; see cpuid_of()."""
        return self.cpus.cpuid

    @cached_property
    def byte_order(self) -> ByteOrder:
        if self.root.live:
            return sys.byteorder
        told = self.reader.text(BYTE_ORDER)  # uname says mips for both orders
        return "big" if told == "big" or (told != "little" and is_big_endian(self.arch)) else "little"

    @cached_property
    def kernel_release(self) -> str | None:
        """As `uname -r` spells it."""
        return os.uname().release if self.root.live else self.reader.text(f"{SYSCTL}/osrelease") or None

    @cached_property
    def kernel_version(self) -> tuple[int, int] | None:
        found = re.match(r"([0-9]{1,4})\.([0-9]{1,4})", self.kernel_release or "")
        return (int(found[1]), int(found[2])) if found else None

    @cached_property
    def origin(self) -> Origin:
        """A description holds what its writer cared for, so what it lacks proves nothing. Presets are as kernels."""
        told = None if self.root.live else self.reader.text(ORIGIN)
        return "description" if told == "description" else "model" if told == "model" else "kernel"

    @property
    def online_cpus(self) -> tuple[int, ...] | None:
        return self.cpus.online

    @property
    def topology(self) -> Topology:
        return self.cpus.topology

    @cached_property
    def is_guest(self) -> bool:
        """Whether a hypervisor shows itself. On Arm, KVM does not."""
        return "hypervisor" in self.cpus.flags or bool(self.reader.text("sys/hypervisor/type"))

    @cached_property
    def nmi_watchdog(self) -> bool:
        return self.reader.text(f"{SYSCTL}/nmi_watchdog") == "1"

    def cpuid_of(self, pmu: Pmu) -> str | None:
        """The id that chooses this PMU's table: on arm64, that of its own first CPU."""
        if not self._has_id_per_cpu:
            return self.cpuid
        own = self.cpus.first_midr(pmu.cpus or ())
        # Another core type's table would give wrong codes.
        return own if own or (pmu.kind == "core" and len(self.core_pmus) > 1) else self.cpuid

    def core_types(self, pmu: Pmu) -> dict[str, tuple[int, ...]]:
        """A PMU's CPUs by their id. One Arm core PMU may span several; an offline CPU shows none."""
        found: dict[int, list[int]] = {}
        for cpu in pmu.cpus or () if self._has_id_per_cpu and pmu.kind == "core" else ():
            if (midr := self.cpus.midr(cpu)) is not None:
                found.setdefault(midr, []).append(cpu)
        if len(found) > 1:
            return {format_midr(midr): tuple(cpus) for midr, cpus in found.items()}
        cpuid = self.cpuid_of(pmu)
        return {cpuid: pmu.cpus or ()} if cpuid else {}

    @cached_property
    def arch_family(self) -> str | None:
        return arch_family(self.arch)

    @cached_property
    def tracefs(self) -> Tracefs:
        from pmuscan.sysfs.tracefs import Tracefs

        return Tracefs(self.reader)

    @cached_property
    def _has_id_per_cpu(self) -> bool:
        return not self.cpus.override and self.arch_family == "arm64"

    def _pmu_folders(self) -> dict[str, list[str]]:
        """What each PMU's folder holds, in the natural order of their names."""
        files = self.root.files
        with blaming(files.where(DEVICES), RootError):
            names = files.names(DEVICES)
        if len(names) > limits.PMUS:
            raise RootError(files.where(DEVICES), f"{len(names)} PMUs are past the limit of {limits.PMUS}")
        if not names and not files.is_dir(DEVICES):
            self.reader.complain(DEVICES, "missing: sysfs is not mounted, or the kernel has no perf events")
        listings = ((name, self._listing(name)) for name in sorted(names, key=natural_key) if not name.startswith("."))
        return {name: listing for name, listing in listings if listing is not None}

    def _listing(self, name: str) -> list[str] | None:
        files, path = self.root.files, f"{DEVICES}/{name}"
        if not self.root.live and links_to_host(files, path):
            self.reader.complain(path, "links to the host's /sys, which a root never reads")
            return None
        try:
            listing = files.names(path)
        except OSError as error:
            self.reader.complain(path, cause_of(error))
            return None
        if not listing and not files.is_dir(path):
            self.reader.complain(path, "a link that leads nowhere")
            return None
        return listing


class Scanned(Protocol):
    """A Machine, as the packages below it see one."""

    hardware: Hardware
