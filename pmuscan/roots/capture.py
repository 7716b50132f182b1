"""Everything that pmuscan and perf read of a machine. Files are taken by name, so no serial number comes along."""

import contextlib
import os
import re
import sys
from collections.abc import Callable

from pmuscan import limits
from pmuscan.fileio.files import Files, cause_of
from pmuscan.roots.paths import (
    BYTE_ORDER,
    CPUS,
    DEVICES,
    LAST_CACHE_CPUS,
    NFIT,
    NODES,
    ORIGIN,
    SYSCTL,
    TRACEFS,
    links_to_host,
)

Contents = dict[str, bytes]  # by path; a path that ends in '/' is a folder

_PMU_FILES = re.compile(
    r"type|cpus|cpumask|alias|.*identifier|associated_cpus|perf_event_mux_interval_ms|rdpmc|freeze_on_smi"
    r"|allow_tsx_force_abort|nr_addr_filters|max_nonturbo_ratio|tsc_art_ratio|die\d+"
)
_PMU_FOLDERS = ("caps", "events", "format", "interface", "sinks")
_CPU_LISTS = ("online", "offline", "possible", "present", "smt/active", "smt/control")
_TOPOLOGY = re.compile(r"\w+_id|\w+_list")
_SYSCTLS = re.compile(r"arch|osrelease|nmi_watchdog|kptr_restrict|perf_(?!event_max_sample_rate)\w+")  # that one drifts
_CPUINFO_LINES = re.compile(
    rb"(processor|vendor_id|cpu family|model|model name|stepping|flags|bogomips|cpu|revision|isa|uarch|mvendorid"
    rb"|marchid|mimpid|CPU (implementer|architecture|variant|part|revision)|CPU Family|Model Name|ISA)\s*:"
)
_S390_LINES = {"proc/sysinfo": (b"Manufacturer:", b"Type:", b"Model:"), "proc/service_levels": (b"CPU-MF:",)}
_USERS_PROBES = re.compile(r"kprobes|uprobes|probe(_.*)?|user_events|synthetic")  # their names are not the machine's


def capture(files: Files, warn: Callable[[str], None], *, live: bool = False) -> Contents:
    return _Capture(files, warn, live).machine()


class _Capture:
    def __init__(self, files: Files, warn: Callable[[str], None], live: bool) -> None:
        self._files = files
        self._warn = warn
        self._live = live
        self._contents: Contents = {DEVICES + "/": b""}

    def machine(self) -> Contents:
        for name in self._names(DEVICES):
            self._pmu(f"{DEVICES}/{name}")
        self._cpus()
        self._take_matching(SYSCTL, _SYSCTLS)
        self._take(BYTE_ORDER)
        self._take(ORIGIN)
        if self._live:
            self._contents.setdefault(f"{SYSCTL}/arch", os.uname().machine.encode())
            self._contents.setdefault(BYTE_ORDER, sys.byteorder.encode())
        self._cpuinfo()
        for path, starts in _S390_LINES.items():
            if data := self._read(path):
                self._contents[path] = b"\n".join(
                    line.rstrip() for line in data.splitlines() if line.startswith(starts)
                )
        self._take("sys/hypervisor/type")
        folder, _, table = NFIT.rpartition("/")
        with contextlib.suppress(OSError):
            if table in self._files.names(folder):  # only its presence matters; it holds serial numbers
                self._contents[NFIT] = b""
        self._tracepoints()
        return self._contents

    def _pmu(self, folder: str) -> None:
        if (not self._live and links_to_host(self._files, folder)) or not self._files.is_dir(folder):
            return
        self._contents[folder + "/"] = b""
        self._take_matching(folder, _PMU_FILES)
        for inner in _PMU_FOLDERS:
            for name in self._names(f"{folder}/{inner}"):
                self._take(f"{folder}/{inner}/{name}")

    def _cpus(self) -> None:
        for name in _CPU_LISTS:
            self._take(f"{CPUS}/{name}")
        for name in filter(re.compile(r"cpu\d+").fullmatch, self._names(CPUS)):
            self._take_matching(f"{CPUS}/{name}/topology", _TOPOLOGY)
            self._take(f"{CPUS}/{name}/regs/identification/midr_el1")
        self._take(LAST_CACHE_CPUS)
        self._take(f"{NODES}/online")
        for name in filter(re.compile(r"node\d+").fullmatch, self._names(NODES)):
            self._take(f"{NODES}/{name}/cpulist")

    def _cpuinfo(self) -> None:
        blocks = re.split(rb"\n\s*\n", self._read("proc/cpuinfo", limits.CPUINFO_BYTES) or b"")
        # Only on Arm do the CPUs' ids differ. LoongArch opens with a block that is of no CPU.
        first = [block for block in blocks[:2] if _CPUINFO_LINES.search(block)][:1]
        wanted = [block for block in blocks if b"CPU implementer" in block] or first
        kept = [
            b"\n".join(line.rstrip() for line in block.splitlines() if _CPUINFO_LINES.match(line)) for block in wanted
        ]
        if any(kept):
            self._contents["proc/cpuinfo"] = b"\n\n".join(kept)

    def _tracepoints(self) -> None:
        for mount in TRACEFS:
            try:
                systems = self._files.names(f"{mount}/events")
            except OSError:  # it usually takes root
                continue
            for system in systems:
                folder = f"{mount}/events/{system}"
                if not _USERS_PROBES.fullmatch(system) and self._files.is_dir(folder):
                    for event in self._names(folder):
                        if data := self._read(f"{folder}/{event}/id"):
                            self._contents[f"{TRACEFS[0]}/events/{system}/{event}/id"] = data
            if systems:
                return

    def _take_matching(self, folder: str, pattern: re.Pattern[str]) -> None:
        for name in filter(pattern.fullmatch, self._names(folder)):
            self._take(f"{folder}/{name}")

    def _take(self, path: str) -> None:
        if (data := self._read(path)) is not None:
            self._contents[path] = data

    def _read(self, path: str, limit: int = limits.SYSFS_FILE_BYTES) -> bytes | None:
        try:
            data = self._files.read(path, limit)
        except OSError as error:
            self._warn(f"{self._files.where(path)}: {cause_of(error)}")
            return None
        return data and data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").strip(b"\0 \t\r\n")

    def _names(self, path: str) -> list[str]:
        try:
            return sorted(name for name in self._files.names(path) if not name.startswith("."))
        except OSError as error:
            self._warn(f"{self._files.where(path)}: {cause_of(error)}")
            return []
