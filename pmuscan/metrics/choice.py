"""-M names and a top-down level, as the metrics to count and their events."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from pmuscan.abi.pmunames import is_glob
from pmuscan.catalog.entry import split_scale_unit
from pmuscan.catalog.units import ANY_CORE
from pmuscan.errors import PmuscanError, did_you_mean, near_names
from pmuscan.metrics.bindings import Metrics, groups_of
from pmuscan.metrics.formulas import Key, Needs, with_parameter
from pmuscan.metrics.levels import Position, topdown_positions
from pmuscan.metrics.literals import SYSTEM_WIDE, TSC, Coverage
from pmuscan.metrics.wording import HOW_TO_ADD, some_of
from pmuscan.spec.event import Event, count_key

TSC_EVENT = "msr/tsc/"


class Variant(NamedTuple):
    """What makes one formula read different events."""

    coverage: Coverage
    parameter: int | None = None  # for the '?' of a POWER metric
    filters: tuple[str, ...] = ()  # the exclude_* flags that all of its events were counted with


class ChosenMetric(NamedTuple):
    name: str
    pmu: str
    events: tuple[Event, ...]  # what to count for it, on every PMU; a top-down event's leader is not among them
    constraint: str
    clocks: tuple[str, ...]
    problem: str  # why counting would give it no value; it then has no events
    unit: str
    scale: float
    key: Key
    variant: Variant
    needs: Needs
    level: int | None = None
    parent: str | None = None


def choose(
    index: Metrics, names: Sequence[str] = (), topdown: int | None = None, coverage: Coverage = SYSTEM_WIDE
) -> tuple[list[ChosenMetric], list[str]]:
    """With warnings. A metric that was named stays even if it is unavailable; one that a group brought does not."""
    positions, warnings = topdown_positions(index, topdown, coverage) if topdown is not None else ({}, [])
    keys = dict.fromkeys(positions)
    for name in split_names(names):
        named, members = _lookup(index, name)
        usable = [key for key in members if index.formulas.needs(key, coverage).available]
        if usable and (dropped := {index.entries[key].name for key in set(members).difference(usable, named)}):
            hint = f"`pmuscan metrics --all '{name}'` says why"
            warnings.append(f"{name}: unavailable on this machine or core type: {some_of(sorted(dropped))}; {hint}")
        keys |= dict.fromkeys([*named, *(usable or members)])
    chosen = (metric for key in keys for metric in bind(index, key, coverage, positions.get(key)))
    return list(without_twins(index, chosen)), warnings


def split_names(names: Iterable[str]) -> list[str]:
    given = [names] if isinstance(names, str) else names
    return list(dict.fromkeys(name.strip() for listed in given for name in listed.split(",") if name.strip()))


def bind(index: Metrics, key: Key, coverage: Coverage, position: Position | None = None) -> list[ChosenMetric]:
    """One metric, or one for each chip or core where its formula has a '?'."""
    formulas, entry = index.formulas, index.entries[key]
    needs = formulas.needs(key, coverage)
    scale, unit = split_scale_unit(entry.scale_unit)
    bound = []
    for parameter in needs.parameters:
        own = needs._replace(events=tuple(with_parameter(spec, parameter) for spec in needs.written))
        # The rate of the TSC is its count over its time, where the machine's files do not give it.
        specs = (*own.events, TSC_EVENT) if needs.has_tsc and formulas.literal(TSC) is None else own.events
        events = {count_key(event): event for spec in specs for event in formulas.events_of(spec) if event.cpus != ()}
        name = entry.name if parameter is None else f"{entry.name}_{parameter}"
        counted = () if needs.problem else tuple(events.values())
        bound.append(
            ChosenMetric(
                name, key[1], counted, entry.constraint, needs.clocks, needs.problem, unit, scale, key,
                Variant(coverage, parameter), own, *(position or ()),
            )
        )  # fmt: skip
    return bound


def without_twins(index: Metrics, metrics: Iterable[ChosenMetric]) -> Iterator[ChosenMetric]:
    """A metric for any core that reads no core's events is the same on each core type, so it is given once."""
    twins: dict[object, list[ChosenMetric]] = {}
    for metric in metrics:
        twins.setdefault((metric.name, index.entries[metric.key], metric.needs, metric.level), []).append(metric)
    for first, *others in twins.values():
        if others and not first.problem and first.level is None:
            yield first._replace(pmu=ANY_CORE)
        else:
            yield from (first, *others)


def _lookup(index: Metrics, name: str) -> tuple[list[Key], list[Key]]:
    """The metrics of this name, and those that it brings as a group or a glob."""
    wanted = name.lower()
    named, members = [], []
    for key, entry in index.entries.items():
        groups = [group.lower() for group in groups_of(entry)]
        if key[0] == wanted:
            named.append(key)
        elif wanted in groups or (is_glob(wanted) and any(fnmatchcase(one, wanted) for one in (key[0], *groups))):
            members.append(key)
    if not named and not members:
        raise PmuscanError(f"no metric or metric group '{name[:200]}' on this machine{_hint(index, name)}")
    return named, members


def _hint(index: Metrics, name: str) -> str:
    known = [word for entry in index.entries.values() for word in (entry.name, *groups_of(entry))]
    if standard := [word for word in known if word.lower() == f"std.{name.lower()}"]:
        return did_you_mean(standard[:1])
    if index.formulas.events_of(name):
        return "; it is an event, which -e takes"
    near = did_you_mean(near_names(name, known))
    if index.has_vendor_metrics() or name.lower().startswith("std"):
        return near
    return f"{near} {HOW_TO_ADD}" if near else f"; {HOW_TO_ADD}"
