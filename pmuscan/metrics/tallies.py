"""The readings of each place, found by what was counted and not by how it was spelt.

The intervals of a run bring the same events in the same order, so an event is looked up once, as positions.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from pmuscan.abi import HARDWARE, SOFTWARE
from pmuscan.report.readings import Measurement, Place
from pmuscan.resolve.generic import name_of
from pmuscan.resolve.index import EventIndex
from pmuscan.spec.event import CountKey, count_key

_CPU_CLOCK, _TASK_CLOCK = 0, 1


class Tallies:
    """One for each place of a run, kept from one interval to the next while its events stay the same."""

    def __init__(self, index: EventIndex) -> None:
        self._index = index
        self.counted: frozenset[CountKey] = frozenset()  # at any place
        self._alike: dict[CountKey, CountKey] = {}
        self._tallies: dict[str | None, Tally] = {}

    def of(self, measurement: Measurement) -> list[Tally]:
        earlier, self._tallies = self._tallies, {}
        for place in measurement.places:
            tally = earlier.get(place.name)
            self._tallies[place.name] = tally if tally and tally.move_to(place) else Tally(place, self)
        if self._tallies != earlier:
            counted = {key: None for tally in self._tallies.values() for key in tally.candidates}
            if self.counted != counted.keys():
                self.counted, self._alike = frozenset(counted), {self._as_programmed(key): key for key in counted}
                if earlier:  # what the kept ones have found may no longer hold
                    self._tallies = {name: Tally(tally.place, self) for name, tally in self._tallies.items()}
        return list(self._tallies.values())

    def has(self, key: CountKey) -> bool:
        """Whether the event, or one that serves for it, was counted at any place."""
        return self.serving(key, key.cpus if len(self._tallies) > 1 else None) in self.counted

    def serving(self, key: CountKey, cpus: tuple[int, ...] | None = None) -> CountKey:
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


class Tally:
    """Where each event stands among the readings of one place."""

    def __init__(self, place: Place, tallies: Tallies) -> None:
        self.place = place
        self._tallies = tallies
        self._parts = [frozenset(map(count_key, reading.events)) for reading in place.readings]
        self.candidates: dict[CountKey, list[int]] = {}
        for at, parts in enumerate(self._parts):
            for key in parts:
                self.candidates.setdefault(key, []).append(at)
        self._has_copies = any(len(found) > 1 for found in self.candidates.values())
        self._layout = self._layout_of(place)
        self._found: dict[object, list[int] | str] = {}

    def move_to(self, place: Place) -> bool:
        """Takes the readings of a later interval, unless the positions that were found do not hold for them."""
        if place is not self.place and self._layout_of(place) != self._layout:
            return False
        self.place = place
        return True

    def is_elsewhere(self, key: CountKey) -> bool:
        """Whether the event belongs to other places, as a socket's memory controller or the other core type does."""
        key = self._tallies.serving(key, self.place.cpus)
        return key not in self.candidates and (key in self._tallies.counted or self.excludes(key.cpus))

    def excludes(self, cpus: tuple[int, ...] | None) -> bool:
        return cpus is not None and self.place.cpus is not None and set(self.place.cpus).isdisjoint(cpus)

    def best_groups(self, keys: Iterable[CountKey]) -> tuple[int, ...]:
        """For events that were counted more than once: the groups that hold most of them, best first."""
        if not self._has_copies:
            return ()
        found = [self.candidates.get(self._tallies.serving(key, self.place.cpus), ()) for key in keys]
        copies = ([self.place.readings[at] for at in positions] for positions in found)
        groups = ({reading.group for reading in own if reading.count is not None} for own in copies)
        held = Counter(group for own in groups for group in own if group is not None)
        return tuple(sorted(held, key=lambda group: (-held[group], group))) if any(p[1:] for p in found) else ()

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

    def _layout_of(self, place: Place) -> object:
        """All that decides a position. Among copies of an event, that includes their groups and which of them ran."""
        choices = [(reading.group, reading.count is None) for reading in place.readings] if self._has_copies else ()
        return place.cpus, [reading.events for reading in place.readings], choices
