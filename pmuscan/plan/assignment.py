"""Whether some events fit a PMU's counters at once, and who sits where.

A counter is one bit of a mask: the general ones from bit 0, the fixed ones from FIXED, and from UNSEEN those
places that only one event can hold although they are no counter.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

FIXED, UNSEEN = 64, 96
GENERAL = (1 << FIXED) - 1


class Register(NamedTuple):
    """A value that an event needs beside its counter. Events with equal values share one register."""

    name: str
    value: Hashable
    copies: int = 1


class Demand(NamedTuple):
    """What one event needs."""

    choices: tuple[int, ...]  # masks, in the driver's order of preference; a pair of counters has two bits
    registers: tuple[Register, ...] = ()
    company: int = FIXED  # the most general counters that may be in use while it runs
    company_reason: str = ""

    @property
    def reach(self) -> int:
        return functools.reduce(operator.or_, self.choices, 0)

    @property
    def width(self) -> int:
        return self.choices[0].bit_count() if self.choices else 1


NOTHING = Demand((0,))


def singles(counters: Iterable[int]) -> tuple[int, ...]:
    return tuple(1 << counter for counter in counters)


def pairs(general: int) -> tuple[int, ...]:
    """An even counter and the next."""
    return tuple(0b11 << counter for counter in range(0, general - 1, 2))


def seat(demands: Sequence[Demand]) -> list[int] | None:
    """The counters of each event, or None if they do not fit.

    As x86's scheduler does, it serves first the events with the fewest choices, and never moves one again. A
    cleverer search would find seatings that the kernel does not.
    """
    if overfull_register(demands):
        return None
    seats, taken = [0] * len(demands), 0
    for at in sorted(range(len(demands)), key=lambda at: (len(demands[at].choices), demands[at].choices)):
        for choice in demands[at].choices:
            if not taken & choice:
                seats[at] = choice
                taken |= choice
                break
        else:
            return None
    in_use = (taken & GENERAL).bit_count()
    return None if any(in_use > demand.company for demand in demands) else seats


def overfull_register(demands: Sequence[Demand]) -> tuple[str, int, int] | None:
    """The name of a register that is asked for too many values, their number, and its copies."""
    wanted: dict[str, set[Register]] = {}
    for demand in demands:
        for register in demand.registers:
            wanted.setdefault(register.name, set()).add(register)
    for name, registers in wanted.items():
        values, copies = len({register.value for register in registers}), max(r.copies for r in registers)
        if values > copies:
            return name, values, copies
    return None


def crowded_counters(demands: Sequence[Demand]) -> tuple[int, list[int]] | None:
    """The fewest counters that are the only choices of more events than they can hold, and those events."""
    reaches = {demand.reach for demand in demands}
    everything = functools.reduce(operator.or_, reaches, 0)
    unions = {one | other for one in reaches for other in reaches} | {everything}
    for mask in sorted(unions, key=lambda mask: (mask.bit_count(), mask)):
        inside = [at for at, demand in enumerate(demands) if demand.width and not demand.reach & ~mask]
        if sum(demands[at].width for at in inside) > mask.bit_count():
            return mask, inside
    return None
