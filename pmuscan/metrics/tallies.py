"""The readings of one place, found by what was counted and not by how it was spelt."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from pmuscan.abi import attr as abi
from pmuscan.report.reports import Measurement, Place, Reading
from pmuscan.spec.event import Event

_FILTERS = ("exclude_user", "exclude_kernel", "exclude_hv", "exclude_idle", "exclude_host", "exclude_guest")


class Identity(NamedTuple):
    """What decides an event's count. Precision, pinning and sampling do not."""

    pmu: str | None
    words: tuple[int, ...]
    filters: tuple[str, ...]
    cpus: tuple[int, ...] | None


def identity_of(event: Event) -> Identity:
    attr = event.attr
    # A generic event may or may not name its PMU in the high half.
    config = attr.config & 0xFFFFFFFF if event.pmu and attr.type in (abi.HARDWARE, abi.HW_CACHE) else attr.config
    is_clock = attr.type == abi.SOFTWARE and config <= 1  # cpu-clock and task-clock count all modes, whatever is asked
    filters = () if is_clock else tuple(flag for flag in _FILTERS if getattr(attr, flag))
    words = attr.type, config, attr.config1, attr.config2, attr.config3, attr.config4, attr.bp_type
    return Identity(event.pmu.name if event.pmu else None, words, filters, event.cpus)


class Sum(NamedTuple):
    """The readings that add up to one name's count, or why there are none."""

    readings: tuple[Reading, ...] = ()
    lack: str = ""


class PlaceTally:
    def __init__(self, place: Place) -> None:
        self.place = place
        self.anywhere: Collection[Identity] = ()  # what any place of the measurement has
        self.candidates: dict[Identity, list[tuple[Reading, frozenset[Identity]]]] = {}
        for reading in place.readings:
            identities = frozenset(map(identity_of, reading.events))
            for identity in identities:
                self.candidates.setdefault(identity, []).append((reading, identities))

    def is_elsewhere(self, identity: Identity) -> bool:
        """Whether the event belongs to other places, as a socket's memory controller or the other core type does."""
        return identity not in self.candidates and (identity in self.anywhere or self.excludes(identity.cpus))

    def excludes(self, cpus: tuple[int, ...] | None) -> bool:
        return cpus is not None and self.place.cpus is not None and set(self.place.cpus).isdisjoint(cpus)

    def best_groups(self, identities: Iterable[Identity]) -> tuple[int, ...]:
        """For events that were counted more than once: the groups that hold most of them, best first."""
        found = [self.candidates.get(identity, ()) for identity in identities]
        if all(len(candidates) < 2 for candidates in found):
            return ()
        groups = ({r.group for r, _ in candidates if r.count is not None} for candidates in found)
        held = Counter(group for own in groups for group in own if group is not None)
        return tuple(sorted(held, key=lambda group: (-held[group], group)))

    def sum_of(self, identities: Sequence[Identity], groups: Sequence[int] = ()) -> Sum:
        """Each PMU's part exactly once."""

        def rank(candidate: tuple[Reading, frozenset[Identity]]) -> tuple[float, ...]:
            reading, parts = candidate
            position = groups.index(reading.group) if reading.group in groups else len(groups)
            return reading.count is None, -len(parts), position, -reading.running

        wanted = [identity for identity in identities if not self.is_elsewhere(identity)]
        if not wanted:
            return Sum(lack="is not counted at this place")
        left, readings = set(wanted), []
        for identity in wanted:
            if identity not in left:
                continue
            candidates = self.candidates.get(identity, ())
            fitting = [candidate for candidate in candidates if candidate[1] <= left]
            if not fitting and candidates:
                return Sum(lack="is there only in a sum with other PMUs' counts")
            if not fitting:
                is_partial = any(other in self.candidates for other in wanted)
                return Sum(lack=f"was not counted on {identity.pmu}" if is_partial else "is not among the counts")
            reading, parts = min(fitting, key=rank)
            readings.append(reading)
            left -= parts
        return Sum(tuple(readings))


def tallies_of(measurement: Measurement) -> list[PlaceTally]:
    tallies = [PlaceTally(place) for place in measurement.places]
    anywhere = {identity for tally in tallies for identity in tally.candidates}
    for tally in tallies:
        tally.anywhere = anywhere
    return tallies
