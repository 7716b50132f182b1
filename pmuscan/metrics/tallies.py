"""The readings of a place, found by what was counted and not by how it was spelt.

Most places and intervals of a run have the same events in the same order, so an event is looked up once, as positions.
"""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence

from pmuscan.abi import HARDWARE, SOFTWARE
from pmuscan.report.readings import Measurement, Place
from pmuscan.resolve.generic import name_of
from pmuscan.resolve.index import EventIndex
from pmuscan.spec.event import CountKey, count_key

_CPU_CLOCK, _TASK_CLOCK = 0, 1
_MOST_TRIED = 8  # tallies of other places, before a place gets its own


class Tallies:
    """Those of one run, and what was counted at any of its places."""

    def __init__(self, index: EventIndex) -> None:
        self._index = index
        self.counted: frozenset[CountKey] = frozenset()
        self._alike: dict[CountKey, CountKey] = {}
        self._by_place: dict[str | None, Tally] = {}
        self._last: Measurement | None = None
        self.overlaps = functools.cache(self._overlaps)

    def of(self, measurement: Measurement) -> list[tuple[Place, Tally]]:
        if measurement is not self._last:
            earlier, self._by_place = self._by_place, {}
            in_use: dict[Tally, None] = {}
            for place in measurement.places:
                tally = earlier.get(place.name)
                if not tally or not tally.fits(place):
                    fitting = (other for other in itertools.islice(reversed(in_use), _MOST_TRIED) if other.fits(place))
                    tally = next(fitting, None) or Tally(place, self)
                self._by_place[place.name], in_use[tally] = tally, None
            counted = {key: None for tally in in_use for key in tally.candidates}
            if self.counted != counted.keys():
                self.counted, self._alike = frozenset(counted), {self._as_programmed(key): key for key in counted}
                if earlier:  # what the kept ones have found may no longer hold
                    self._by_place = {}
                    return self.of(measurement)
            self._last = measurement
        return [(place, self._by_place[place.name]) for place in measurement.places]

    def has(self, key: CountKey) -> bool:
        """Whether the event, or one that serves for it, was counted at any place."""
        return self.serving(key, None if None in self._by_place else key.cpus) in self.counted

    def serving(self, key: CountKey, cpus: tuple[int, ...] | None) -> CountKey:
        """The event itself or, where that was not counted, one that gives the same number on these CPUs."""
        if key in self.counted:
            return key
        alike = self._as_programmed(key)
        if alike not in self._alike and cpus and key.cpus and set(cpus).issubset(key.cpus):
            alike = alike._replace(cpus=None)
        return self._alike.get(alike, key)

    def _as_programmed(self, key: CountKey) -> CountKey:
        """A generic event as the raw one that its driver maps it to, and the two clocks as one."""
        kind, config, *rest = key.words
        pmu = self._index.hardware.pmus.get(key.pmu or "")
        if (kind, config) == (SOFTWARE, _CPU_CLOCK):
            return key._replace(words=(kind, _TASK_CLOCK, *rest))
        if kind == HARDWARE and pmu and pmu.type is not None:
            raw = self._index.evidence.raw_config(pmu, name_of(kind, config))
            return key if raw is None else key._replace(words=(pmu.type, raw, *rest))
        return key

    def _overlaps(self, cpus: tuple[int, ...]) -> list[tuple[bool, bool]]:
        """For each PMU, whether it has none of these CPUs and whether it has all: what sets places apart."""
        return [(own.isdisjoint(cpus), own.issuperset(cpus)) for own in self._cpus_of_pmus]

    @functools.cached_property
    def _cpus_of_pmus(self) -> set[frozenset[int]]:
        return {frozenset(pmu.cpus or ()) for pmu in self._index.hardware.pmus.values()}


class Tally:
    """Where each event stands among the readings of `place`, and so of every place that it fits."""

    def __init__(self, place: Place, tallies: Tallies) -> None:
        self.place, self._tallies = place, tallies
        self._events = [reading.events for reading in place.readings]
        self._parts = [frozenset(map(count_key, events)) for events in self._events]
        self.candidates: dict[CountKey, list[int]] = {}
        for at, parts in enumerate(self._parts):
            for key in parts:
                self.candidates.setdefault(key, []).append(at)
        self._choices = _choices(place) if any(found[1:] for found in self.candidates.values()) else None
        self._found: dict[object, list[int] | str] = {}

    def fits(self, place: Place) -> bool:
        own, overlaps = self.place, self._tallies.overlaps
        return (
            [reading.events for reading in place.readings] == self._events
            and (place.name is None) == (own.name is None)
            and (overlaps(place.cpus) == overlaps(own.cpus) if place.cpus and own.cpus else place.cpus == own.cpus)
            and (self._choices is None or _choices(place) == self._choices)
        )

    def is_elsewhere(self, key: CountKey) -> bool:
        """Whether the event belongs to other places, as a socket's memory controller or the other core type does."""
        key = self._tallies.serving(key, self.place.cpus)
        return key not in self.candidates and (key in self._tallies.counted or self.excludes(key.cpus))

    def excludes(self, cpus: tuple[int, ...] | None) -> bool:
        return cpus is not None and self.place.cpus is not None and set(self.place.cpus).isdisjoint(cpus)

    def best_groups(self, keys: Iterable[CountKey]) -> tuple[int, ...]:
        """For events that were counted more than once: the groups that hold most of them, best first."""
        found = [self.candidates.get(self._tallies.serving(key, self.place.cpus), ()) for key in keys]
        if not any(positions[1:] for positions in found):
            return ()
        copies = ([self.place.readings[at] for at in positions] for positions in found)
        groups = ({reading.group for reading in own if reading.count is not None} for own in copies)
        held = Counter(group for own in groups for group in own if group is not None)
        return tuple(sorted(held, key=lambda group: (-held[group], group)))

    def find(self, keys: tuple[CountKey, ...], groups: tuple[int, ...] = ()) -> list[int] | str:
        """The positions of the readings that add up to one name's count, or why there are none."""
        if (found := self._found.get((keys, groups))) is None:
            served = [self._tallies.serving(key, self.place.cpus) for key in keys if not self.is_elsewhere(key)]
            found = self._found[keys, groups] = self._each_once(served, groups) or "is not counted at this place"
        return found

    def _each_once(self, wanted: Sequence[CountKey], groups: tuple[int, ...]) -> list[int] | str:
        def rank(at: int) -> tuple[float, ...]:
            reading = self.place.readings[at]
            order = groups.index(reading.group) if reading.group in groups else len(groups)
            return reading.count is None, -len(self._parts[at]), order, -reading.running

        left, positions = set(wanted), []
        for key in wanted:
            if key not in left:
                continue
            candidates = self.candidates.get(key, ())
            fitting = [at for at in candidates if self._parts[at] <= left]
            if not fitting and candidates:
                return "is there only in a sum with other PMUs' counts"
            if not fitting:
                is_partial = any(other in self.candidates for other in wanted)
                return f"was not counted on {key.pmu}" if is_partial else "is not among the counts"
            positions.append(min(fitting, key=rank))
            left -= self._parts[positions[-1]]
        return positions


def _choices(place: Place) -> list[tuple[int, bool]]:
    """What decides among the copies of an event: which readings are in one group, and which have no count."""
    first: dict[int | None, int] = {}
    return [(first.setdefault(one.group, at), one.count is None) for at, one in enumerate(place.readings)]
