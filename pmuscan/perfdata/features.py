"""Parses header features. Bytes after the last known field are ignored, so a section may grow."""

from __future__ import annotations

from pmuscan.perfdata.cursor import SMALLEST_STRING, Cursor
from pmuscan.perfdata.layout import Feature

Caps = dict[str, str]


class Facts:
    """None is a feature that the recording lacks. A feature is taken whole or not at all."""

    def __init__(self) -> None:
        self.arch: str | None = None
        self.cpuid: str | None = None
        self.nr_cpus_available: int | None = None
        self.nr_cpus_online: int | None = None
        self.pmu_mappings: dict[str, int] | None = None
        self.pmu_names: dict[int, str] = {}
        self.hybrid_topology: dict[str, str] | None = None
        self.event_names: list[str] = []
        self.groups: list[range] = []  # of event numbers
        self._cpu_caps: Caps | None = None
        self._named_caps: dict[str, Caps] | None = None

    @property
    def pmu_caps(self) -> dict[str, Caps] | None:
        """CPU_PMU_CAPS names no PMU; like perf, this calls it `cpu`."""
        return self._named_caps if self._cpu_caps is None else {"cpu": self._cpu_caps, **(self._named_caps or {})}

    def read(self, bit: int, cursor: Cursor) -> None:
        if bit == Feature.ARCH:
            self.arch = cursor.string()
        elif bit == Feature.CPUID:
            self.cpuid = cursor.string()
        elif bit == Feature.NRCPUS:
            self.nr_cpus_available, self.nr_cpus_online = _cpu_counts(cursor)
        elif bit == Feature.PMU_MAPPINGS:
            pairs = [(cursor.u32(), cursor.string()) for _ in range(cursor.count("PMUs", 4 + SMALLEST_STRING))]
            self.pmu_names = dict(pairs)
            self.pmu_mappings = {name: number for number, name in pairs}
        elif bit == Feature.HYBRID_TOPOLOGY:
            self.hybrid_topology = _string_pairs(cursor, "PMUs")
        elif bit == Feature.CPU_PMU_CAPS:
            self._cpu_caps = _string_pairs(cursor, "caps")
        elif bit == Feature.PMU_CAPS:
            self._named_caps = _named_caps(cursor)
        elif bit == Feature.EVENT_DESC:
            self.event_names = _event_names(cursor)
        elif bit == Feature.GROUP_DESC:
            self.groups = _groups(cursor)


def _cpu_counts(cursor: Cursor) -> tuple[int, int]:
    available, online = cursor.u32(), cursor.u32()
    if online > available:
        raise cursor.error(f"{online} CPUs are online, of {available} available", 8)
    return available, online


def _string_pairs(cursor: Cursor, what: str) -> dict[str, str]:
    return {cursor.string(): cursor.string() for _ in range(cursor.count(what, 2 * SMALLEST_STRING))}


def _named_caps(cursor: Cursor) -> dict[str, Caps]:
    found = {}
    for _ in range(cursor.count("PMUs", 4 + SMALLEST_STRING)):
        caps = _string_pairs(cursor, "caps")
        found[cursor.string()] = caps  # the name follows the caps
    return found


def _event_names(cursor: Cursor) -> list[str]:
    count = cursor.count("events", 4 + SMALLEST_STRING)
    attr_bytes = cursor.u32()
    names = []
    for _ in range(count):
        cursor.skip(attr_bytes)
        id_count = cursor.u32()
        names.append(cursor.string())
        cursor.skip(8 * id_count)
    return names


def _groups(cursor: Cursor) -> list[range]:
    groups: list[range] = []
    for _ in range(cursor.count("groups", SMALLEST_STRING + 8)):
        cursor.string()
        leader, members = cursor.u32(), cursor.u32()
        if not members or (groups and leader < groups[-1].stop):
            raise cursor.error(f"the group led by event {leader} is empty, or overlaps the one before", 8)
        groups.append(range(leader, leader + members))
    return groups
