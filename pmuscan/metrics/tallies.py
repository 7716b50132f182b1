"""The readings of one place, found by what was counted and not by how it was spelt."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from pmuscan.report.reports import Measurement, Place, Reading
from pmuscan.spec.event import CountKey, count_key


class Sum(NamedTuple):
    """The readings that add up to one name's count, or why there are none."""

    readings: tuple[Reading, ...] = ()
    lack: str = ""


class PlaceTally:
    def __init__(self, place: Place) -> None:
        self.place = place
        self.anywhere: Collection[CountKey] = ()  # what any place of the measurement has
        self.candidates: dict[CountKey, list[tuple[Reading, frozenset[CountKey]]]] = {}
        for reading in place.readings:
            identities = frozenset(map(count_key, reading.events))
            for identity in identities:
                self.candidates.setdefault(identity, []).append((reading, identities))

    def is_elsewhere(self, identity: CountKey) -> bool:
        """Whether the event belongs to other places, as a socket's memory controller or the other core type does."""
        return identity not in self.candidates and (identity in self.anywhere or self.excludes(identity.cpus))

    def excludes(self, cpus: tuple[int, ...] | None) -> bool:
        return cpus is not None and self.place.cpus is not None and set(self.place.cpus).isdisjoint(cpus)

    def best_groups(self, identities: Iterable[CountKey]) -> tuple[int, ...]:
        """For events that were counted more than once: the groups that hold most of them, best first."""
        found = [self.candidates.get(identity, ()) for identity in identities]
        if all(len(candidates) < 2 for candidates in found):
            return ()
        groups = ({r.group for r, _ in candidates if r.count is not None} for candidates in found)
        held = Counter(group for own in groups for group in own if group is not None)
        return tuple(sorted(held, key=lambda group: (-held[group], group)))

    def sum_of(self, identities: Sequence[CountKey], groups: Sequence[int] = ()) -> Sum:
        """Each PMU's part exactly once."""

        def rank(candidate: tuple[Reading, frozenset[CountKey]]) -> tuple[float, ...]:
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
