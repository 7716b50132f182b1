"""A plan: groups of events, and the counters that they take."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from pmuscan.spec.event import AttrKey, Event
from pmuscan.sysfs.pmu import Pmu


class Spot(NamedTuple):
    """Stands for `plan.groups[group].events[member]`."""

    group: int
    member: int


class CounterSet(NamedTuple):
    """One PMU's counters. Use the fields by name; their order may change."""

    pmu: Pmu
    names: tuple[str, ...]
    general: int  # 0 for a PMU whose events never wait for a counter
    assumed: bool
    source: str  # where the number comes from
    watchdog: str | None = None  # the counter that the NMI watchdog takes


class PlannedGroup(NamedTuple):
    """Events that are counted over the same time. Use the fields by name; their order may change."""

    pmu: Pmu | None
    events: tuple[Event, ...]  # leader first
    counters: tuple[str | None, ...]  # of each event; None where it takes none
    share: float  # of the time, while the whole plan is open
    run: int  # the groups of one run fit the counters at once
    metrics: tuple[str, ...]
    asked: bool  # it is the user's own group


class Plan:
    """Groups that the kernel can run, and that hold every event asked for. Made by Machine.plan()."""

    def __init__(
        self,
        groups: tuple[PlannedGroup, ...],
        counters: tuple[CounterSet, ...],
        warnings: tuple[str, ...],
        spots: tuple[tuple[Spot, ...], ...],
        metric_spots: Mapping[tuple[str, str], Mapping[AttrKey, Spot]],
        spell: Callable[[Sequence[PlannedGroup]], list[str]],
    ) -> None:
        self.groups = groups
        self.counters = counters
        self.warnings = warnings
        self.spots = spots  # for each asked event, on each of its PMUs
        self._metric_spots = metric_spots
        self._spell = spell

    def __repr__(self) -> str:
        return f"<Plan: {sum(len(group.events) for group in self.groups)} events in {len(self.groups)} groups>"

    @property
    def runs(self) -> int:
        """How often a command must run for every group to be counted all the time."""
        return 1 + max((group.run for group in self.groups), default=0)

    def spots_of(self, name: str, pmu: str) -> Mapping[AttrKey, Spot]:
        """Where a metric reads each of its events."""
        return self._metric_spots[name, pmu]

    @cached_property
    def perf_args(self) -> tuple[str, ...]:
        """The arguments that make `perf stat` open these groups."""
        return tuple(self._spell(self.groups))

    @property
    def perf_command(self) -> str:
        """Quoted for a shell. It counts until Ctrl-C, or while a command that is put after it runs."""
        return shlex.join(["perf", "stat", "-a", *self.perf_args])
