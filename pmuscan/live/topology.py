"""Sockets, cores and CPUs: which one a CPU belongs to, and which CPU reads an uncore counter for it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal

from pmuscan.abi.pmunames import natural_key
from pmuscan.errors import CountError
from pmuscan.roots.paths import TOPOLOGY_LEVELS
from pmuscan.sysfs.hardware import Hardware

Per = Literal["socket", "core", "cpu"]

_SOCKET, _DIE, _CORE = 1, 2, 4  # how many of the levels name one


def _position(hardware: Hardware, cpu: int, depth: int) -> tuple[str | None, ...]:
    return tuple(hardware.cpus.topology(cpu, level) for level in TOPOLOGY_LEVELS[:depth])


def die_of(hardware: Hardware, cpu: int) -> tuple[str | None, ...]:
    return _position(hardware, cpu, _DIE)


def place_names(hardware: Hardware, cpus: Iterable[int], per: Per | None) -> dict[int, str | None]:
    """Each CPU's place as perf spells it, in the order of the places."""
    if per is None:
        return dict.fromkeys(cpus)
    names = {cpu: _name(hardware, cpu, per) for cpu in sorted(cpus)}
    return dict(sorted(names.items(), key=lambda item: natural_key(item[1])))


def _name(hardware: Hardware, cpu: int, per: Per) -> str:
    if per == "cpu":
        return f"CPU{cpu}"
    socket, die, _, core = _position(hardware, cpu, _CORE)
    if socket is None or (per == "core" and core is None):
        raise CountError(f"sysfs does not tell the {per} of CPU {cpu}", "count by CPU, or the whole machine")
    return f"S{socket}" if per == "socket" else f"S{socket}-D{'0' if die in (None, '-1') else die}-C{core}"


def readers_for(hardware: Hardware, cpumask: Sequence[int], chosen: Sequence[int]) -> tuple[int, ...]:
    """The CPUs of an uncore PMU's cpumask that stand for the chosen CPUs: for each, the one nearest to it."""
    readers = set(cpumask).intersection(chosen)
    if len(readers) == len(cpumask):
        return tuple(cpumask)
    left = set(chosen) - readers
    for depth in (_CORE, _DIE, _SOCKET, 0):
        near: dict[tuple[str | None, ...], list[int]] = {}
        for cpu in cpumask:
            near.setdefault(_position(hardware, cpu, depth), []).append(cpu)
        for cpu in list(left):
            if found := near.get(_position(hardware, cpu, depth)):
                left.remove(cpu)
                if len(found) == 1:  # among several, nothing tells which is this CPU's
                    readers.add(found[0])
    return tuple(sorted(readers))
