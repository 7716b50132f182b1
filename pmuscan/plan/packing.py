"""Packs sets of events into few groups. A set is a bit mask over the demands, and sets may overlap.

The problem is NP-hard. Best fit gives a first answer; then a few groups at a time are emptied and filled again,
until a lower bound is reached or a fixed amount of work is spent. No clock is read, so the answer never varies.
"""

from __future__ import annotations

import functools
import operator
import random
from collections.abc import Iterator, Sequence

from pmuscan.plan.seating import GENERAL, Demand, seat

_PLACEMENTS = 12_000  # the work allowed, in sets placed
_PATIENCE = 150  # rounds without a gain, for each group
_MOST_EMPTIED = 4


class Packer:
    """`residents` hold a counter beside every group."""

    def __init__(self, demands: Sequence[Demand], residents: Sequence[Demand]) -> None:
        self._demands = demands
        self._residents = residents
        self._verdicts: dict[int, bool] = {}
        self._heavy = self._confined_to(GENERAL)
        # For each set of counters, the events that can use no other.
        reaches = {demand.reach for demand in demands if demand.reach}
        self._limits = [(self._confined_to(reach), reach.bit_count()) for reach in sorted(reaches)]

    def fits(self, events: int) -> bool:
        verdict = self._verdicts.get(events)
        if verdict is None:
            verdict = self._verdicts[events] = (
                all((events & confined).bit_count() <= room for confined, room in self._limits)
                and seat([*self._residents, *(self._demands[at] for at in members(events))]) is not None
            )
        return verdict

    def pack(self, sets: Sequence[int]) -> list[int]:
        """Groups such that each set is whole in one. A set that does not fit gets a group by itself."""
        wanted = _maximal(sets)
        hopeless = [events for events in wanted if not self.fits(events)]
        wanted = [events for events in wanted if self.fits(events)]
        groups = self._fill([], sorted(wanted, key=self._bulk, reverse=True))
        return [*map(_union, self._improve(groups, self._lower_bound(_union(wanted)))), *hopeless]

    def _improve(self, groups: list[list[int]], bound: int) -> list[list[int]]:
        chance = random.Random(0).random  # the one method whose results Python keeps from version to version
        score, work, idle = self._score(groups), 0, 0
        while len(groups) > bound and work < _PLACEMENTS and idle < _PATIENCE * len(groups):
            shuffled = sorted(groups, key=lambda _: chance())
            emptied = 2 + int(chance() * (_MOST_EMPTIED - 1))
            loose = [events for group in shuffled[:emptied] for events in group]
            loose.sort(key=lambda events: -self._bulk(events) * (0.5 + chance()))
            trial = self._fill([list(group) for group in shuffled[emptied:]], loose)
            trial_score = self._score(trial)
            work, idle = work + len(loose), 0 if trial_score < score else idle + 1
            if trial_score <= score:
                groups, score = trial, trial_score
        return groups

    def _fill(self, groups: list[list[int]], sets: Sequence[int]) -> list[list[int]]:
        """Each set goes where it takes the fewest new counters, and among those to the fullest group."""
        held, heavy = list(map(_union, groups)), self._heavy
        for events in sets:
            best, best_rank = None, (0, 0, 0)
            for at, group in enumerate(held):
                new = events & ~group
                rank = (new & heavy).bit_count(), new.bit_count(), -(group & heavy).bit_count()
                if (best is None or rank < best_rank) and self.fits(group | events):
                    best, best_rank = at, rank
            if best is None:
                held.append(events)
                groups.append([events])
            else:
                held[best] |= events
                groups[best].append(events)
        return groups

    def _score(self, groups: Sequence[Sequence[int]]) -> tuple[int, int, int]:
        """Lower is better. Fewer repeats and uneven loads both bring a group nearer to being empty."""
        loads = [(_union(group) & self._heavy).bit_count() for group in groups]
        return len(groups), sum(loads), -sum(load * load for load in loads)

    def _bulk(self, events: int) -> float:
        """How hard a set is to place: the share that it takes of each scarce set of counters."""
        return sum((events & confined).bit_count() / room for confined, room in self._limits)

    def _lower_bound(self, events: int) -> int:
        return max((-(-(events & confined).bit_count() // room) for confined, room in self._limits), default=1)

    def _confined_to(self, counters: int) -> int:
        return sum(1 << at for at, demand in enumerate(self._demands) if demand.reach and not demand.reach & ~counters)


def members(events: int) -> Iterator[int]:
    while events:
        lowest = events & -events
        yield lowest.bit_length() - 1
        events ^= lowest


def _union(sets: Sequence[int]) -> int:
    return functools.reduce(operator.or_, sets, 0)


def _maximal(sets: Sequence[int]) -> list[int]:
    """Without the sets that lie inside another."""
    distinct = list(dict.fromkeys(sets))
    several = [events for events in distinct if events.bit_count() > 1]
    return [events for events in distinct if not any(events != other and not events & ~other for other in several)]
