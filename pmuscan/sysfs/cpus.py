"""A machine's CPUs: their architecture, and ids as perf's mapfiles spell them. Nothing comes from the host."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING

from pmuscan import limits
from pmuscan.abi.cpuids import arch_family, arch_of_cpuid, format_midr
from pmuscan.abi.cpulist import parse_cpus
from pmuscan.abi.terms import parse_number, parse_word
from pmuscan.fileio.files import cause_of
from pmuscan.roots.paths import CPUS, MIDR, SYSCTL
from pmuscan.sysfs.reader import Reader

if TYPE_CHECKING:
    from pmuscan.sysfs.topology import Topology

# Processor version (the top half of the PVR) to POWER generation, from arch/powerpc/include/asm/reg.h.
_POWER_GENERATIONS = {0x4B: 8, 0x4C: 8, 0x4D: 8, 0x66: 8, 0x4E: 9, 0x80: 10, 0x82: 11}
_POWER_COMPAT_MODE = "0x00ffffff"
_MIDR_FIELDS = {"cpu implementer": 24, "cpu variant": 20, "cpu part": 4, "cpu revision": 0}
_PMU_ARCHES = (
    (("armv8_", "armv9_", "arm_spe_", "apple_"), "aarch64"),
    (("armv7_",), "armv7l"),
    (("cpum_",), "s390x"),
    (("hv_24x7", "hv_gpci"), "ppc64le"),
    (("msr", "intel_", "cpu_core", "cpu_atom", "amd_", "ibs_"), "x86_64"),
)


class Cpus:
    def __init__(self, reader: Reader, pmu_names: Collection[str], *, live: bool, override: str | None) -> None:
        self._reader = reader
        self.pmu_names = pmu_names
        self._live = live
        self.override = override
        self._midrs: dict[int, int | None] = {}

    @cached_property
    def online(self) -> tuple[int, ...] | None:
        return self._reader.value(f"{CPUS}/online", parse_cpus)

    @cached_property
    def present(self) -> tuple[int, ...] | None:
        return self._reader.value(f"{CPUS}/present", parse_cpus) or self.online

    @cached_property
    def topology(self) -> Topology:
        from pmuscan.sysfs.topology import Topology

        return Topology(self._reader, self.online or ())

    @cached_property
    def flags(self) -> list[str]:
        return self.info.get("flags", "").split()

    @cached_property
    def info(self) -> dict[str, str]:
        """The first CPU's fields in /proc/cpuinfo, keys in lower case. The whole file is slow on a large machine."""
        try:
            head = self._reader.files.head("proc/cpuinfo", 8192) or b""
        except OSError as error:
            self._reader.complain("proc/cpuinfo", cause_of(error))
            return {}
        return parse_fields(head.decode(errors="replace").strip("\0\ufeff"))

    @cached_property
    def arch(self) -> str | None:
        if named := self._reader.text(f"{SYSCTL}/arch"):  # since Linux 6.1
            return named
        if self._live:
            return os.uname().machine
        info = self.info
        if info.get("vendor_id", "").startswith("IBM/S390"):
            return "s390x"
        if "loongarch" in info.get("isa", ""):  # before x86, as it has a CPU family too
            return "loongarch64" if "loongarch64" in info["isa"] else "loongarch32"
        if "cpu family" in info:
            return "x86_64" if "lm" in info.get("flags", "lm").split() else "i686"
        if "pvr" in info.get("revision", ""):
            return "ppc64le"
        if info.get("isa", "").startswith("rv") or "mvendorid" in info:
            return "riscv32" if info.get("isa", "").startswith("rv32") else "riscv64"
        if info.get("cpu architecture") == "7":
            return "armv7l"
        if "cpu implementer" in info or self.midr((self.online or (0,))[0]) is not None:
            return "aarch64"
        for prefixes, arch in _PMU_ARCHES:
            if any(name.startswith(prefixes) for name in self.pmu_names):
                return arch
        return arch_of_cpuid(self.override) if self.override else None

    @cached_property
    def cpuid(self) -> str | None:
        if self.override:
            return self.override
        family = arch_family(self.arch)
        try:
            if family == "x86":
                return self._x86_id()
            if family == "powerpc":
                return self._power_id()
            if family == "s390":
                return self._s390_id()
            if family == "riscv":
                return "-".join(self.info[key] for key in ("mvendorid", "marchid", "mimpid"))
            if family == "loongarch":
                return self.info["model name"].rpartition(" ")[2] or None
        except KeyError:
            return None
        except ValueError as error:
            self._reader.complain("proc/cpuinfo", str(error))
            return None
        return self.first_midr(self.online or (0,)) if family == "arm64" else None

    def first_midr(self, cpus: Collection[int]) -> str | None:
        """The id of the first of these CPUs that shows one; an offline CPU does not."""
        return next((format_midr(midr) for cpu in cpus if (midr := self.midr(cpu)) is not None), None)

    def midr(self, cpu: int) -> int | None:
        if cpu not in self._midrs:
            found = self._reader.value(MIDR.format(cpu), parse_word)
            self._midrs[cpu] = self._cpuinfo_midrs.get(cpu) if found is None else found
        return self._midrs[cpu]

    @cached_property
    def _cpuinfo_midrs(self) -> dict[int, int]:
        if "cpu implementer" not in self.info:
            return {}
        midrs = {}
        for block in re.split(r"\n\s*\n", self._reader.text("proc/cpuinfo", limits.CPUINFO_BYTES) or ""):
            fields = parse_fields(block)
            try:
                parts = (parse_number(fields[key]) << shift for key, shift in _MIDR_FIELDS.items())
                midrs[parse_number(fields["processor"])] = sum(parts) | 0xF << 16
            except (KeyError, ValueError):
                continue
        return midrs

    def _x86_id(self) -> str:
        info = self.info
        cpuid = f"{info['vendor_id']}-{parse_number(info['cpu family'])}-{parse_number(info['model']):X}"
        stepping = info.get("stepping", "unknown")
        return cpuid if stepping == "unknown" else f"{cpuid}-{parse_number(stepping):X}"

    def _power_id(self) -> str:
        pvr = re.search(r"pvr ([0-9a-f]{4}) ([0-9a-f]{4})", self.info["revision"])
        if not pvr:
            raise ValueError("the revision line has no PVR")
        # A partition that runs as an older POWER has only the architected events.
        mode = re.match(r"power(\d\d?)\b.*architected", self.info.get("cpu", ""), re.IGNORECASE)
        if mode and int(mode[1]) < _POWER_GENERATIONS.get(int(pvr[1], 16), 0):
            return _POWER_COMPAT_MODE
        return f"0x{pvr[1]}{pvr[2]}"

    def _s390_id(self) -> str:
        sysinfo = parse_fields(self._reader.text("proc/sysinfo") or "")
        parts = [sysinfo["manufacturer"].replace(" ", ""), sysinfo["type"], *sysinfo["model"].split()]
        levels = self._reader.text("proc/service_levels") or ""
        counters = re.search(r"^CPU-MF: Counter facility: version=(\S+) authorization=(\S+)", levels, re.MULTILINE)
        return ",".join([*parts, *(counters.groups() if counters else ())])


def parse_fields(text: str) -> dict[str, str]:
    """`key: value` lines; the first of each key wins."""
    fields: dict[str, str] = {}
    for line in text.splitlines():
        key, colon, value = line.partition(":")
        if colon:
            fields.setdefault(key.strip().lower(), value.strip())
    return fields
