"""Sockets, dies, cores and NUMA nodes (Documentation/admin-guide/cputopology.rst), and their names as places."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Literal

from pmuscan.abi.cpulist import parse_cpus
from pmuscan.abi.pmunames import natural_key
from pmuscan.abi.terms import parse_number
from pmuscan.roots.paths import CPUS, LAST_CACHE_CPUS, NODES
from pmuscan.sysfs.reader import Reader

Level = Literal["socket", "die", "core"]
Position = tuple[str | None, ...]  # the ids of a socket, a die, a cluster and a core, or the first few of them

_FILES = ("physical_package_id", "die_id", "cluster_id", "core_id")
_DEPTHS = {"socket": 1, "die": 2, "core": 4}
_AREA = re.compile(r"S(-?\d+)(?:-D(\d+))?(?:-CLS(\d+))?(?:-C(\d+))?")


class Topology:
    """An offline CPU shows none, so what may be needed later must be asked for while it is online."""

    def __init__(self, reader: Reader, online: Sequence[int]) -> None:
        self._reader, self._online = reader, online
        self._positions: dict[int, Position] = {}

    def position(self, cpu: int, level: Level = "core") -> Position:
        """Equal for the CPUs of one socket, die or core. A core's id may start anew in each cluster."""
        if cpu not in self._positions:
            socket, die, cluster, core = (self._reader.text(f"{CPUS}/cpu{cpu}/topology/{name}") for name in _FILES)
            # Only some architectures have dies and clusters. Elsewhere perf shows 0.
            self._positions[cpu] = socket, *("0" if own in (None, "-1") else own for own in (die, cluster)), core
        return self._positions[cpu][: _DEPTHS[level]]

    def units(self, level: Level, cpus: Iterable[int]) -> set[Position]:
        """The sockets, dies or cores that these CPUs are in; none where the files do not tell."""
        found = {self.position(cpu, level) for cpu in cpus}
        return set() if any(unit[-1 if level == "core" else 0] is None for unit in found) else found

    def whole(self, level: Level, cpus: Iterable[int]) -> tuple[int, ...]:
        """All online CPUs of the sockets, dies or cores that these are in."""
        wanted = {self.position(cpu, level) for cpu in cpus}
        return tuple(cpu for cpu in self._online if self.position(cpu, level) in wanted)

    def siblings(self, cpu: int) -> str | None:
        """The threads of this CPU's core, as the kernel lists them."""
        return self._reader.text(f"{CPUS}/cpu{cpu}/topology/thread_siblings_list")

    @cached_property
    def smt(self) -> bool | None:
        """Whether a core runs several threads now."""
        if (active := self._reader.value(f"{CPUS}/smt/active", parse_number)) is not None:
            return bool(active)
        cores = self.units("core", self._online)
        return len(cores) < len(self._online) if cores else None

    @cached_property
    def smt_is_off_in_firmware(self) -> bool:
        return self._reader.text(f"{CPUS}/smt/control") == "notsupported"

    @cached_property
    def nodes(self) -> dict[int, tuple[int, ...]]:
        """The online CPUs of each NUMA node."""
        numbers = [int(name[4:]) for name in self._reader.names(NODES) if re.fullmatch(r"node[0-9]{1,9}", name)]
        return {node: self._reader.value(f"{NODES}/node{node}/cpulist", parse_cpus) or () for node in sorted(numbers)}

    def node_of(self, cpu: int) -> int | None:
        return next((node for node, cpus in self.nodes.items() if cpu in cpus), None)

    @cached_property
    def nodes_per_cache(self) -> int:
        """How many nodes share the first package's L3 cache; 0 if that is not known."""
        sharing = set(self._reader.value(LAST_CACHE_CPUS, parse_cpus) or ())
        return sum(not sharing.isdisjoint(cpus) for cpus in self.nodes.values())

    def places(self, cpus: Iterable[int], per: str) -> dict[str, tuple[int, ...]]:
        """These CPUs by socket, die, core, node or cpu, under perf's names. Raises ValueError where no file tells."""
        found: dict[str, list[int]] = {}
        for cpu in sorted(cpus):
            if (name := self._place(cpu, per)) is None:
                raise ValueError(f"sysfs does not tell the {per} of CPU {cpu}")
            found.setdefault(name, []).append(cpu)
        return {name: tuple(found[name]) for name in sorted(found, key=natural_key)}

    def cpus_at(self, place: str) -> tuple[int, ...] | None:
        """The reverse of places(). None for any other name, and where this machine has no such place."""
        if found := re.fullmatch(r"(CPU|N)([0-9]{1,6})", place):
            return (int(found[2]),) if found[1] == "CPU" else self.nodes.get(int(found[2])) or None
        if not (found := _AREA.fullmatch(place)):
            return None
        wanted = [(depth, number) for depth, number in enumerate(found.groups()) if number]
        return tuple(cpu for cpu in self._online if all(self.position(cpu)[at] == n for at, n in wanted)) or None

    def readers(self, cpumask: Sequence[int], chosen: Collection[int]) -> tuple[int, ...]:
        """The CPUs of an uncore PMU's cpumask that stand for the chosen CPUs: for each, the one nearest to it."""
        readers = set(cpumask).intersection(chosen)
        if len(readers) == len(cpumask):
            return tuple(cpumask)
        left = set(chosen) - readers
        for depth in (*reversed(_DEPTHS.values()), 0):
            near: dict[Position, list[int]] = {}
            for cpu in cpumask:
                near.setdefault(self.position(cpu)[:depth], []).append(cpu)
            for cpu in list(left):
                if found := near.get(self.position(cpu)[:depth]):
                    left.remove(cpu)
                    if len(found) == 1:  # among several, nothing tells which is this CPU's
                        readers.add(found[0])
        return tuple(sorted(readers))

    def _place(self, cpu: int, per: str) -> str | None:
        if per == "cpu":
            return f"CPU{cpu}"
        if per == "node":
            return None if (node := self.node_of(cpu)) is None else f"N{node}"
        socket, die, cluster, core = self.position(cpu)
        if socket is None or (per == "core" and core is None):
            return None
        if per != "core":
            return f"S{socket}" if per == "socket" else f"S{socket}-D{die}"
        return f"S{socket}-D{die}-CLS{cluster}-C{core}" if self._core_ids_repeat else f"S{socket}-D{die}-C{core}"

    @cached_property
    def _core_ids_repeat(self) -> bool:
        """Whether only their clusters tell some cores apart."""
        cores = self.units("core", self._online)
        return len({(socket, die, core) for socket, die, _, core in cores}) < len(cores)
