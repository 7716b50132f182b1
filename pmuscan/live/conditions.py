"""The settings of a machine, and the rights of this process, that decide what may be counted."""

from __future__ import annotations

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


def read_conditions(hardware: Hardware) -> Conditions:
    reader = hardware.reader
    status = parse_fields(reader.text("proc/self/status") or "")
    try:
        privileged = bool(int(status["capeff"], 16) & (1 << _CAP_SYS_ADMIN | 1 << _CAP_PERFMON))
    except (KeyError, ValueError):
        privileged = None
    # Capabilities count only in the first user namespace, which maps every id to itself.
    if privileged and (mapping := reader.text("proc/self/uid_map")):
        privileged = mapping.split() == ["0", "0", "4294967295"]
    return Conditions(
        reader.value(f"{SYSCTL}/perf_event_paranoid", _parse_level),
        privileged,
        status.get("seccomp") == _SECCOMP_FILTER,
        reader.text(f"{SYSCTL}/nmi_watchdog") == "1",
        "hypervisor" in hardware.cpus.info.get("flags", "").split() or bool(reader.text("sys/hypervisor/type")),
        _allowed_cpus(hardware, status),
    )


def _parse_level(text: str) -> int:
    if not text.removeprefix("-").isdecimal() or len(text) > 10:
        raise ValueError(f"expected a whole number, not '{text[:40]}'")
    return int(text)


def _allowed_cpus(hardware: Hardware, status: dict[str, str]) -> tuple[int, ...] | None:
    if hardware.root.live:
        import psutil

        return tuple(psutil.Process().cpu_affinity() or ())
    try:
        return parse_cpus(status["cpus_allowed_list"])
    except (KeyError, ValueError):
        return None
