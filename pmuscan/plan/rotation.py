"""How the groups of one PMU take turns on its counters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pmuscan.plan.seating import Demand, seat


class Claim(NamedTuple):
    """What one group needs."""

    demands: Sequence[Demand]
    pinned: bool = False
    exclusive: bool = False


def shares(claims: Sequence[Claim], residents: Sequence[Demand]) -> list[float]:
    """The share of the time that each group is counted.

    Pinned groups are placed first, for good. Of the others the kernel takes one after another until one does not
    fit, and at each tick the queue moves on by one.
    """
    result, pinned = [0.0] * len(claims), list[Claim]()
    for at, claim in enumerate(claims):
        if claim.pinned and fit_together([*pinned, claim], residents):
            pinned.append(claim)
            result[at] = 1.0
    queue = [at for at, claim in enumerate(claims) if not claim.pinned and fit_together([*pinned, claim], residents)]
    turns = dict.fromkeys(queue, 0)
    for start in range(len(queue)):
        running = list(pinned)
        for at in queue[start:] + queue[:start]:
            running.append(claims[at])
            if not fit_together(running, residents):
                break
            turns[at] += 1
    for at, count in turns.items():
        result[at] = count / len(queue)
    return result


def runs(claims: Sequence[Claim], residents: Sequence[Demand]) -> list[int]:
    """For each group, the first run in which it finds room all the time."""
    filled: list[list[Claim]] = []
    result = []
    for claim in claims:
        at = next((at for at, run in enumerate(filled) if fit_together([*run, claim], residents)), len(filled))
        if at == len(filled):
            filled.append([])
        filled[at].append(claim)
        result.append(at)
    return result


def fit_together(claims: Sequence[Claim], residents: Sequence[Demand]) -> bool:
    if any(claim.exclusive for claim in claims) and (len(claims) > 1 or residents):
        return False
    return seat([*residents, *(demand for claim in claims for demand in claim.demands)]) is not None
