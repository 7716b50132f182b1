"""The readings of one place, found by what was counted and not by how it was spelt."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from pmuscan.report.readings import Measurement, Place, Reading
from pmuscan.spec.event import CountKey, count_key


class PlaceTally:
    def __init__(self, place: Place) -> None:
        self.place = place
        self.anywhere: Collection[CountKey] = ()  # what any place of the measurement has
        self.candidates: dict[CountKey, list[tuple[Reading, frozenset[CountKey]]]] = {}
        for reading in place.readings:
            keys = frozenset(map(count_key, reading.events))
            for key in keys:
                self.candidates.setdefault(key, []).append((reading, keys))

    def is_elsewhere(self, key: CountKey) -> bool:
        """Whether the event belongs to other places, as a socket's memory controller or the other core type does."""
        return key not in self.candidates and (key in self.anywhere or self.excludes(key.cpus))

    def excludes(self, cpus: tuple[int, ...] | None) -> bool:
        return cpus is not None and self.place.cpus is not None and set(self.place.cpus).isdisjoint(cpus)

    def best_groups(self, keys: Iterable[CountKey]) -> tuple[int, ...]:
        """For events that were counted more than once: the groups that hold most of them, best first."""
        found = [self.candidates.get(key, ()) for key in keys]
        if all(len(candidates) < 2 for candidates in found):
            return ()
        groups = ({r.group for r, _ in candidates if r.count is not None} for candidates in found)
        held = Counter(group for own in groups for group in own if group is not None)
        return tuple(sorted(held, key=lambda group: (-held[group], group)))

    def sum_of(self, keys: Sequence[CountKey], groups: Sequence[int] = ()) -> list[Reading] | str:
        """The readings that add up to one name's count, with each PMU's part exactly once, or why there are none."""

        def rank(candidate: tuple[Reading, frozenset[CountKey]]) -> tuple[float, ...]:
            reading, parts = candidate
            position = groups.index(reading.group) if reading.group in groups else len(groups)
            return reading.count is None, -len(parts), position, -reading.running

        wanted = [key for key in keys if not self.is_elsewhere(key)]
        if not wanted:
            return "is not counted at this place"
        left, readings = set(wanted), []
        for key in wanted:
            if key not in left:
                continue
            candidates = self.candidates.get(key, ())
            fitting = [candidate for candidate in candidates if candidate[1] <= left]
            if not fitting and candidates:
                return "is there only in a sum with other PMUs' counts"
            if not fitting:
                is_partial = any(other in self.candidates for other in wanted)
                return f"was not counted on {key.pmu}" if is_partial else "is not among the counts"
            reading, parts = min(fitting, key=rank)
            readings.append(reading)
            left -= parts
        return readings


def tallies_of(measurement: Measurement) -> list[PlaceTally]:
    tallies = [PlaceTally(place) for place in measurement.places]
    anywhere = {key for tally in tallies for key in tally.candidates}
    for tally in tallies:
        tally.anywhere = anywhere
    return tallies
