"""The tallies of several runs of a command as one."""

from __future__ import annotations

from collections.abc import Sequence

from pmuscan.count.meter import Seconds, Tally
from pmuscan.live.groups import Spot
from pmuscan.report.reports import Reading


def joined(tallies: Sequence[Tally]) -> Tally:
    """Runs that each counted other events."""
    readings: dict[str | None, dict[Spot, Reading]] = {}
    for tally in tallies:
        for place, found in tally.readings.items():
            readings.setdefault(place, {}).update(found)
    return _with_mean_times(readings, tallies)


def mean_of(tallies: Sequence[Tally]) -> Tally:
    """Runs that each counted the same events."""
    if len(tallies) == 1:
        return tallies[0]
    readings = {
        place: {spot: _mean([tally.readings[place][spot] for tally in tallies]) for spot in found}
        for place, found in tallies[0].readings.items()
    }
    return _with_mean_times(readings, tallies)


def _with_mean_times(readings: dict[str | None, dict[Spot, Reading]], tallies: Sequence[Tally]) -> Tally:
    seconds = Seconds(*(sum(column) / len(tallies) for column in zip(*(t.seconds for t in tallies), strict=True)))
    return Tally(readings, seconds, tuple(dict.fromkeys(warning for tally in tallies for warning in tally.warnings)))


def _mean(readings: Sequence[Reading]) -> Reading:
    """A run in which the event got no turn tells nothing. One spent on another core type adds 0 to this type."""
    counts = [reading.count or 0 for reading in readings if reading.count is not None or not reading.enabled]
    enabled = sum(reading.enabled for reading in readings)
    running = sum(reading.running * reading.enabled for reading in readings) / enabled if enabled else 0.0
    counted = next((reading for reading in readings if reading.count is not None), None)
    if counted is None:
        return max(readings, key=lambda reading: reading.enabled)
    return counted._replace(count=sum(counts) / len(counts), running=running, enabled=enabled / len(readings))
