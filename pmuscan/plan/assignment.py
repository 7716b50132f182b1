"""The assignment of events to a PMU's counters, and the packing of events into few groups that each have one.

A counter is one bit of a mask: the general ones from bit 0, the fixed ones from FIXED, and from UNSEEN those
places that only one event can hold although they are no counter.
"""

import functools
import operator
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from pmuscan.hardware.cpus import FIXED, GENERAL

UNSEEN = FIXED + 32


class Register(NamedTuple):
    """A value that an event needs beside its counter. Events with equal values share one register."""

    name: str
    value: Hashable
    copies: int = 1


class Demand(NamedTuple):
    """What one event needs."""

    choices: tuple[int, ...]  # masks, in the driver's order of preference; a pair of counters has two bits
    registers: tuple[Register, ...] = ()
    most_in_use: int = FIXED  # the most general counters that may be in use while it runs
    why_so_few: str = ""

    @property
    def reach(self) -> int:
        return _union(self.choices)

    @property
    def width(self) -> int:
        return self.choices[0].bit_count() if self.choices else 1


NOTHING = Demand((0,))


def singles(counters: Iterable[int]) -> tuple[int, ...]:
    return tuple(1 << counter for counter in counters)


def choices_in(mask: int) -> tuple[int, ...]:
    """Each counter of a mask, the fixed ones first."""
    return singles(sorted(members(mask), key=lambda counter: counter < FIXED))


def pairs(general: int) -> tuple[int, ...]:
    """An even counter and the next."""
    return tuple(0b11 << counter for counter in range(0, general - 1, 2))


def assign(demands: Sequence[Demand]) -> list[int] | None:
    """The counters of each event, or None if they do not fit.

    As x86's scheduler does, it serves first the events with the fewest choices, and never moves one again. A
    cleverer search would find assignments that the kernel does not.
    """
    if overfull_register(demands):
        return None
    assigned, taken = [0] * len(demands), 0
    for at in sorted(range(len(demands)), key=lambda at: (len(demands[at].choices), demands[at].choices)):
        for choice in demands[at].choices:
            if not taken & choice:
                assigned[at] = choice
                taken |= choice
                break
        else:
            return None
    in_use = (taken & GENERAL).bit_count()
    return None if any(in_use > demand.most_in_use for demand in demands) else assigned


def overfull_register(demands: Sequence[Demand]) -> tuple[str, int, int] | None:
    """The name of a register that is asked for too many values, their number, and its copies."""
    wanted = ((name, events.bit_count(), copies) for name, (events, copies) in _register_limits(demands).items())
    return next(((name, values, copies) for name, values, copies in wanted if values > copies), None)


def crowded(demands: Sequence[Demand]) -> tuple[int, list[int]] | None:
    """The fewest counters that are the only choices of more events than they can hold, and those events."""
    reaches = {demand.reach for demand in demands}
    unions = {one | other for one in reaches for other in reaches} | {_union(reaches)}
    for mask in sorted(unions, key=lambda mask: (mask.bit_count(), mask)):
        inside = [at for at, demand in enumerate(demands) if demand.width and not demand.reach & ~mask]
        if sum(demands[at].width for at in inside) > mask.bit_count():
            return mask, inside
    return None


_WORK = 150_000  # times that a set may be held against a group
_PATIENCE = 30  # rounds without a gain, for each group
_MOST_EMPTIED = 4
LOOK_BACK = 100  # a set is tried in this many of the latest groups, which keeps the time for a huge request linear

_Filling = tuple[list[int], list[tuple[int, ...]]]  # the events of each group, and the sets that were put into it


class Packer:
    """Packs sets of events, which may overlap. A set is a bit mask over the demands.

    The problem is NP-hard. Best fit gives a first answer; then a few groups at a time are emptied and filled again,
    until a lower bound is reached or a fixed amount of work is spent. No clock is read, so the answer never varies.
    `residents` hold a counter beside every group.
    """

    def __init__(self, demands: Sequence[Demand], residents: Sequence[Demand]) -> None:
        self._demands = demands
        self._residents = residents
        self._heavy = self._confined_to(GENERAL)
        self._general = (_union(demand.reach for demand in demands) & GENERAL).bit_count()
        # Events that compete for the same counters or registers, and the most of them that one group can hold.
        self._limits = []
        for reach in sorted({demand.reach for demand in demands} - {0}):
            held = sum(not resident.reach & ~reach for resident in residents)
            self._limits.append((self._confined_to(reach), max(1, reach.bit_count() - held)))
        self._limits += _register_limits(demands).values()
        first: dict[Demand, int] = {}
        self._kinds = [first.setdefault(demand, at) for at, demand in enumerate(demands)]
        self._verdicts: dict[int, bool] = {}
        self._verdicts_by_kinds: dict[tuple[int, ...], bool] = {}

    def fits(self, events: int) -> bool:
        if events not in self._verdicts:
            for rivals, room in self._limits:
                if (events & rivals).bit_count() > room:
                    return False
            # Events with equal demands are interchangeable.
            kinds = tuple(sorted([self._kinds[at] for at in members(events)]))
            if kinds not in self._verdicts_by_kinds:
                demands = [*self._residents, *(self._demands[at] for at in kinds)]
                self._verdicts_by_kinds[kinds] = assign(demands) is not None
            self._verdicts[events] = self._verdicts_by_kinds[kinds]
        return self._verdicts[events]

    def pack(self, sets: Sequence[int]) -> list[int]:
        """Groups such that each set is whole in one. A set that does not fit gets a group by itself."""
        distinct = list(dict.fromkeys(sets))
        several = [events for events in distinct if events.bit_count() > 1]
        # A set that lies inside another needs no place of its own.
        wanted = [events for events in distinct if not any(events != own and not events & ~own for own in several)]
        bulks = {events: self._bulk(events) for events in wanted if self.fits(events)}
        largest_first = sorted(bulks, key=bulks.__getitem__, reverse=True)
        groups = self._improve(self._fill(([], []), largest_first), bulks, self._lower_bound(largest_first))
        return groups + [events for events in wanted if events not in bulks]

    def _improve(self, filling: _Filling, bulks: dict[int, float], bound: int) -> list[int]:
        import random

        chance = random.Random(0).random  # the one method whose results Python keeps from version to version
        score, work, idle = self._score(filling[0]), 0, 0
        while (size := len(filling[0])) > bound and work < _WORK and idle < _PATIENCE * size:
            groups, contents = list(filling[0]), list(filling[1])
            loose: list[int] = []
            for _ in range(min(size, 2 + int(chance() * (_MOST_EMPTIED - 1)))):
                at = int(chance() * len(groups))
                del groups[at]
                loose += contents.pop(at)
            loose.sort(key=lambda events: -bulks[events] * (0.5 + chance()))
            trial = self._fill((groups, contents), loose)
            trial_score = self._score(trial[0])
            work, idle = work + size * len(loose), 0 if trial_score < score else idle + 1
            if trial_score <= score:
                filling, score = trial, trial_score
        return filling[0]

    def _fill(self, filling: _Filling, sets: Sequence[int]) -> _Filling:
        """Each set goes where it takes the fewest new counters, and among those to the fullest group."""
        (groups, contents), heavy, general = filling, self._heavy, self._general
        for events in sets:
            ranked = [
                ((events & ~group & heavy).bit_count(), -load, at)
                for at, group in enumerate(groups[-LOOK_BACK:], max(len(groups) - LOOK_BACK, 0))
                if (load := ((group | events) & heavy).bit_count()) <= general
            ]
            for _, _, at in sorted(ranked):
                if self.fits(groups[at] | events):
                    groups[at] |= events
                    contents[at] += (events,)
                    break
            else:
                groups.append(events)
                contents.append((events,))
        return filling

    def _score(self, groups: Sequence[int]) -> tuple[int, int, int]:
        """Lower is better. Fewer repeats and uneven loads both bring a group nearer to being empty."""
        loads = [(group & self._heavy).bit_count() for group in groups]
        return len(groups), sum(loads), -sum(map(operator.mul, loads, loads))

    def _bulk(self, events: int) -> float:
        """How hard a set is to place: the share that it takes of each thing that is scarce."""
        return sum((events & confined).bit_count() / room for confined, room in self._limits)

    def _lower_bound(self, sets: Sequence[int]) -> int:
        """The groups that the events fill at best, or the number of sets of which no two can share one."""
        every, rivals = _union(sets), list[int]()
        for events in sets[:LOOK_BACK]:
            if not any(self.fits(events | rival) for rival in rivals):
                rivals.append(events)
        return max([len(rivals), *(-(-(every & confined).bit_count() // room) for confined, room in self._limits)])

    def _confined_to(self, counters: int) -> int:
        return sum(1 << at for at, demand in enumerate(self._demands) if demand.reach and not demand.reach & ~counters)


def members(events: int) -> Iterator[int]:
    while events:
        lowest = events & -events
        yield lowest.bit_length() - 1
        events ^= lowest


def _register_limits(demands: Sequence[Demand]) -> dict[str, tuple[int, int]]:
    """For each kind of register, one event of each value, and the copies of it."""
    values: dict[str, dict[Hashable, int]] = {}
    copies: dict[str, int] = {}
    for at, demand in enumerate(demands):
        for name, value, count in demand.registers:
            values.setdefault(name, {}).setdefault(value, 1 << at)
            copies[name] = max(count, copies.get(name, 0))
    return {name: (_union(events.values()), copies[name]) for name, events in values.items()}


def _union(sets: Iterable[int]) -> int:
    return functools.reduce(operator.or_, sets, 0)
