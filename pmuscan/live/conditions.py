"""The settings of a machine, and the rights of this process, that decide what may be counted."""

from __future__ import annotations

import os
from typing import NamedTuple

from pmuscan.abi.cpulist import parse_cpus
from pmuscan.roots.paths import SYSCTL
from pmuscan.sysfs.cpus import parse_fields
from pmuscan.sysfs.hardware import Hardware

_CAP_SYS_ADMIN, _CAP_PERFMON = 21, 38
_SECCOMP_FILTER = "2"


class Conditions(NamedTuple):
    paranoid: int | None
    privileged: bool | None  # None where the root tells of no process
    seccomp: bool
    nmi_watchdog: bool
    hypervisor: bool
    allowed_cpus: tuple[int, ...] | None
    sys_admin: bool = False  # of the two capabilities that make it privileged, it has the greater
    wsl: bool = False

    @property
    def is_locked_down(self) -> bool:
        """Debian's and Ubuntu's levels above 2 yield only to CAP_SYS_ADMIN."""
        return (self.paranoid or 0) > 2 and not self.sys_admin


def read_conditions(hardware: Hardware) -> Conditions:
    reader = hardware.reader
    status = parse_fields(reader.text("proc/self/status") or "")
    capabilities = _capabilities(hardware, status)
    wsl = "microsoft" in (hardware.kernel_release or "").lower()
    return Conditions(
        reader.value(f"{SYSCTL}/perf_event_paranoid", _parse_level),
        None if capabilities is None else bool(capabilities & (1 << _CAP_SYS_ADMIN | 1 << _CAP_PERFMON)),
        status.get("seccomp") == _SECCOMP_FILTER,
        reader.text(f"{SYSCTL}/nmi_watchdog") == "1",
        "hypervisor" in hardware.cpus.info.get("flags", "").split() or bool(reader.text("sys/hypervisor/type")),
        _allowed_cpus(hardware, status),
        bool((capabilities or 0) & 1 << _CAP_SYS_ADMIN),
        wsl,
    )


def _capabilities(hardware: Hardware, status: dict[str, str]) -> int | None:
    try:
        effective = int(status["capeff"], 16)
    except (KeyError, ValueError):
        return None
    # Capabilities count only in the first user namespace, which maps every id to itself.
    mapping = hardware.reader.text("proc/self/uid_map")
    return effective if not mapping or mapping.split() == ["0", "0", "4294967295"] else 0


def _parse_level(text: str) -> int:
    if not text.removeprefix("-").isdecimal() or len(text) > 10:
        raise ValueError(f"expected a whole number, not '{text[:40]}'")
    return int(text)


def _allowed_cpus(hardware: Hardware, status: dict[str, str]) -> tuple[int, ...] | None:
    if hardware.root.live:
        return tuple(sorted(os.sched_getaffinity(0)))
    try:
        return parse_cpus(status["cpus_allowed_list"])
    except (KeyError, ValueError):
        return None
