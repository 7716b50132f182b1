"""Packs sets of events into few groups. A set is a bit mask over the demands, and sets may overlap.

The problem is NP-hard. Best fit gives a first answer; then a few groups at a time are emptied and filled again,
until a lower bound is reached or a fixed amount of work is spent. No clock is read, so the answer never varies.
"""

from __future__ import annotations

import functools
import operator
import random
from collections.abc import Hashable, Iterable, Iterator, Sequence

from pmuscan.plan.assignment import GENERAL, Demand, seat

_WORK = 150_000  # times that a set may be held against a group
_PATIENCE = 30  # rounds without a gain, for each group
_MOST_EMPTIED = 4
LOOK_BACK = 100  # a set is tried in this many of the latest groups, which keeps the time for a huge request linear

_Filling = tuple[list[int], list[tuple[int, ...]]]  # the events of each group, and the sets that were put into it


class Packer:
    """`residents` hold a counter beside every group."""

    def __init__(self, demands: Sequence[Demand], residents: Sequence[Demand]) -> None:
        self._demands = demands
        self._residents = residents
        self._heavy = self._confined_to(GENERAL)
        self._general = (_union(demand.reach for demand in demands) & GENERAL).bit_count()
        # Events that compete for the same counters or registers, and the most of them that one group can hold.
        reaches = sorted({demand.reach for demand in demands} - {0})
        self._limits = [(self._confined_to(reach), self._room(reach)) for reach in reaches] + _register_limits(demands)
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
                self._verdicts_by_kinds[kinds] = seat(demands) is not None
            self._verdicts[events] = self._verdicts_by_kinds[kinds]
        return self._verdicts[events]

    def pack(self, sets: Sequence[int]) -> list[int]:
        """Groups such that each set is whole in one. A set that does not fit gets a group by itself."""
        wanted = _maximal(sets)
        bulks = {events: self._bulk(events) for events in wanted if self.fits(events)}
        largest_first = sorted(bulks, key=bulks.__getitem__, reverse=True)
        groups = self._improve(self._fill(([], []), largest_first), bulks, self._lower_bound(largest_first))
        return groups + [events for events in wanted if events not in bulks]

    def _improve(self, filling: _Filling, bulks: dict[int, float], bound: int) -> list[int]:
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

    def _room(self, counters: int) -> int:
        return max(1, counters.bit_count() - sum(not resident.reach & ~counters for resident in self._residents))

    def _confined_to(self, counters: int) -> int:
        return sum(1 << at for at, demand in enumerate(self._demands) if demand.reach and not demand.reach & ~counters)


def members(events: int) -> Iterator[int]:
    while events:
        lowest = events & -events
        yield lowest.bit_length() - 1
        events ^= lowest


def _register_limits(demands: Sequence[Demand]) -> list[tuple[int, int]]:
    """For each kind of register, one event of each value, and the copies of it."""
    values: dict[str, dict[Hashable, int]] = {}
    copies: dict[str, int] = {}
    for at, demand in enumerate(demands):
        for name, value, count in demand.registers:
            values.setdefault(name, {}).setdefault(value, 1 << at)
            copies[name] = max(count, copies.get(name, 0))
    return [(_union(events.values()), copies[name]) for name, events in values.items()]


def _union(sets: Iterable[int]) -> int:
    return functools.reduce(operator.or_, sets, 0)


def _maximal(sets: Sequence[int]) -> list[int]:
    """Without the sets that lie inside another."""
    distinct = list(dict.fromkeys(sets))
    several = [events for events in distinct if events.bit_count() > 1]
    return [events for events in distinct if not any(events != other and not events & ~other for other in several)]
