"""When each of one PMU's groups is counted, and on which counters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pmuscan.plan.assignment import Demand, seat
from pmuscan.plan.counters import Bank
from pmuscan.plan.packing import LOOK_BACK
from pmuscan.spec.event import Event


class Turn(NamedTuple):
    counters: tuple[str | None, ...]
    share: float
    run: int


class _Claim(NamedTuple):
    demands: list[Demand]
    leader: Event


def turns_of(bank: Bank, groups: Sequence[Sequence[Event]]) -> list[Turn]:
    claims = [_Claim(bank.demands(events), events[0]) for events in groups]
    queue = _Queue(bank.residents)
    shares, seats = [0.0] * len(claims), [[0] * len(events) for events in groups]
    # Groups on different CPUs of a core PMU do not compete. Each is judged on its first CPU.
    places = [claim.leader.cpus if bank.pmu.kind == "core" else None for claim in claims]
    for own in dict.fromkeys(places):
        rivals = [at for at, other in enumerate(places) if not own or not other or own[0] in other]
        for at, (share, taken) in zip(rivals, queue.rotate([claims[at] for at in rivals]), strict=True):
            if places[at] == own:
                shares[at], seats[at] = share, taken
    return [
        Turn(tuple(map(bank.name_of, taken)), share, run)
        for taken, share, run in zip(seats, shares, queue.runs(claims), strict=True)
    ]


class _Queue:
    """`residents` hold a counter before any group does."""

    def __init__(self, residents: Sequence[Demand]) -> None:
        self._residents = residents

    def rotate(self, claims: Sequence[_Claim]) -> list[tuple[float, list[int]]]:
        """The share of the time that each group is counted, and its counters when it is counted first.

        Pinned groups are placed first, for good. Of the others the kernel takes one after another until one does
        not fit, and at each tick the queue moves on by one.
        """
        pinned: list[int] = []
        for at, claim in enumerate(claims):
            if claim.leader.attr.pinned and self._seats([claims[one] for one in (*pinned, at)]):
                pinned.append(at)
        waiting = [at for at, claim in enumerate(claims) if not claim.leader.attr.pinned]
        waiting = [at for at in waiting if self._seats([claims[one] for one in (*pinned, at)])]
        ticks = max(len(waiting), 1)
        counted = [0] * len(claims)
        first_seats: dict[int, list[int]] = {}
        for tick in range(ticks):
            running = list(pinned)
            for at in waiting[tick:] + waiting[:tick]:
                if not self._seats([claims[one] for one in (*running, at)]):
                    break
                running.append(at)
            for at, taken in zip(running, self._seats([claims[one] for one in running]), strict=True):
                counted[at] += 1
                first_seats.setdefault(at, taken)
        return [(counted[at] / ticks, first_seats.get(at, [0] * len(c.demands))) for at, c in enumerate(claims)]

    def runs(self, claims: Sequence[_Claim]) -> list[int]:
        """For each group, the first run in which it finds room all the time."""
        filled: list[list[_Claim]] = []
        result = []
        for claim in claims:
            recent = range(len(filled))[-LOOK_BACK:]
            at = next((at for at in recent if self._seats([*filled[at], claim])), len(filled))
            if at == len(filled):
                filled.append([])
            filled[at].append(claim)
            result.append(at)
        return result

    def _seats(self, claims: Sequence[_Claim]) -> list[list[int]]:
        """The counters of each group; empty if they do not fit at once."""
        if any(claim.leader.attr.exclusive for claim in claims) and (len(claims) > 1 or self._residents):
            return []
        seats = seat([*self._residents, *(demand for claim in claims for demand in claim.demands)])
        if seats is None:
            return []
        rest = iter(seats[len(self._residents) :])
        return [[next(rest) for _ in claim.demands] for claim in claims]
