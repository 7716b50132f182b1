"""The CPUs behind a place's name, as perf spells it: S0, S0-D0, S0-D0-C3, CPU3."""

from __future__ import annotations

import re

from pmuscan.roots.paths import TOPOLOGY_LEVELS
from pmuscan.sysfs.hardware import Hardware

_AREA = re.compile(r"S(\d+)(?:-D(\d+))?(?:-CLS(\d+))?(?:-C(\d+))?")


def cpus_of_place(hardware: Hardware, place: str) -> tuple[int, ...] | None:
    """None for a thread, a cache or a NUMA node, and where the machine's files have no such place."""
    name = place.partition(" ")[0]  # a cgroup may follow
    if cpu := re.fullmatch(r"CPU(\d{1,6})", name):
        return (int(cpu[1]),)
    area = _AREA.fullmatch(name)
    if not area:
        return None
    wanted = {level: number for level, number in zip(TOPOLOGY_LEVELS, area.groups(), strict=True) if number}
    online = hardware.online_cpus or ()
    return tuple(cpu for cpu in online if all(_id(hardware, cpu, level) == wanted[level] for level in wanted)) or None


def whole_dies(hardware: Hardware, cpus: tuple[int, ...]) -> tuple[int, ...]:
    """These CPUs and all others on their dies: what the uncore counts that are read on them cover."""

    def die(cpu: int) -> tuple[str, ...]:
        return tuple(_id(hardware, cpu, level) for level in TOPOLOGY_LEVELS[:2])

    dies = set(map(die, cpus))
    return tuple(cpu for cpu in hardware.online_cpus or () if die(cpu) in dies)


def _id(hardware: Hardware, cpu: int, level: str) -> str:
    """perf shows 0 for a level that the architecture lacks."""
    found = hardware.cpus.topology(cpu, level)
    return "0" if found in (None, "-1") else found
