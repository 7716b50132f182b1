"""Splits the word of counters that goes with a branch, and works out which events own its fields."""

import bisect
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pmuscan.abi.attr import BRANCH_COUNTERS, RAW
from pmuscan.errors import PmuscanError
from pmuscan.perfdata.layout import Feature, PerfDataError
from pmuscan.perfdata.recording import Recording
from pmuscan.sysfs.pmu import BranchCounters

CAPS = ("branch_counter_nr", "branch_counter_width")


class BranchCount(NamedTuple):
    event: str
    value: int
    saturated: bool  # the field is all ones, so the event occurred at least `value` times


def split_counters(
    word: int, layout: BranchCounters | tuple[int, int] | None, events: Sequence[str] | None = None
) -> tuple[BranchCount, ...]:
    """The fields from the low bits up, given a PMU's (nr, width).

    `events` are the group's members that asked for counters, in order. Without them every field is given, by number.
    """
    if layout is None:
        raise PmuscanError(f"a counter word cannot be split without the PMU's caps {' and '.join(CAPS)}")
    nr, width = layout
    if cause := layout_fault(nr, width, len(events or ())):
        raise PmuscanError(cause)
    if word >> 64:
        raise PmuscanError(f"the counter word {word:#x} is not an unsigned 64-bit number")
    full = (1 << width) - 1
    names = [str(field) for field in range(nr)] if events is None else events
    values = (word >> field * width & full for field in range(nr))
    return tuple(BranchCount(name, value, value == full) for name, value in zip(names, values, strict=False))


def layout_fault(nr: int, width: int, events: int) -> str | None:
    if nr < 1 or width < 1 or nr * width > 64:
        return f"{nr} branch counters of {width} bits do not make a 64-bit word"
    if events > nr:
        return f"{events} events ask for branch counters, but the PMU has {nr}"
    return None


def recorded_layout(caps: Mapping[str, str]) -> BranchCounters | None:
    texts = [caps.get(name, "") for name in CAPS]
    if not all(text.isascii() and text.isdigit() and len(text) < 10 and int(text) for text in texts):
        return None
    return BranchCounters(*map(int, texts))


def group_of(recording: Recording, number: int) -> range:
    groups = recording.facts.groups
    place = bisect.bisect_right(groups, number, key=lambda group: group.start)
    if not place or number not in groups[place - 1]:
        return range(number, number + 1)
    group = groups[place - 1]
    if group.stop > len(recording.attrs):
        cause = f"GROUP_DESC has a group that ends at event {group.stop}, of {len(recording.attrs)} events"
        raise PerfDataError(recording.path, cause)
    return group


Split = Callable[[Sequence[int]], Iterator[tuple[BranchCount, ...]]]


def splitter(recording: Recording, group: range) -> Split | None:
    """None where no member asked for counters. If one did, every member's samples have the words."""
    lost = recording.lost.get(Feature.GROUP_DESC.name) or recording.lost.get("features")
    if lost and any(attr.branch_sample_type & BRANCH_COUNTERS for attr in recording.attrs):
        cause = f"branch counters cannot be read without the event groups: {lost.cause}"
        raise PerfDataError(lost.path, cause, lost.section, lost.offset)
    owners = [number for number in group if recording.attrs[number].branch_sample_type & BRANCH_COUNTERS]

    @functools.cache  # made for the first word, since a group that has no samples needs no caps
    def split_one() -> Callable[[int], tuple[BranchCount, ...]]:
        # Unlike perf, which takes one width for the whole recording, each group has that of its own PMU.
        layout, *others = {_layout(recording, number) for number in owners}
        cause = "the members are on PMUs with different counters" if others else layout_fault(*layout, len(owners))
        if cause:
            raise PerfDataError(recording.path, f"in the group of {recording.event_name(owners[0])}, {cause}")
        return functools.partial(_split, layout, _distinct([recording.event_name(number) for number in owners]))

    return (lambda words: map(split_one(), words)) if owners else None


@functools.lru_cache(maxsize=4096)  # real words have few values
def _split(layout: BranchCounters, names: tuple[str, ...], word: int) -> tuple[BranchCount, ...]:
    return split_counters(word, layout, names)


def _layout(recording: Recording, number: int) -> BranchCounters:
    event, caps = recording.event_name(number), recording.facts.pmu_caps or {}
    layouts = set()
    for pmu in _possible_pmus(recording, number):
        if (layout := recorded_layout(caps.get(pmu, {}))) is None:
            raise PerfDataError(
                recording.path,
                f"{event} has branch counters, but the header has no usable {' and '.join(CAPS)} for the PMU {pmu}; "
                "on the machine that recorded it, `pmuscan meta inject` adds missing caps",
            )
        layouts.add(layout)
    if len(layouts) != 1:
        raise PerfDataError(recording.path, f"{event} has branch counters, but the header does not tell its PMU")
    return layouts.pop()


def _possible_pmus(recording: Recording, number: int) -> list[str]:
    facts, pmu_type = recording.facts, recording.attrs[number].pmu_type
    if pmu_type in facts.pmu_names:
        return [facts.pmu_names[pmu_type]]
    known = {*(facts.pmu_mappings or ()), *(facts.pmu_caps or ())}
    prefix, slash, _ = recording.event_name(number).partition("/")
    if slash and prefix in known:
        return [prefix]
    # On a hybrid machine `cpu` is a copy of one core PMU's caps, which need not be this event's.
    hybrid = list(facts.hybrid_topology or sorted(name for name in known if name.startswith("cpu_")))
    if pmu_type in (None, RAW):
        return hybrid or ["cpu"]
    return hybrid


def _distinct(names: list[str]) -> tuple[str, ...]:
    """A group may hold one event twice. Each field needs its own name, so the second is `name#2`."""
    repeats = (names[: at + 1].count(name) for at, name in enumerate(names))
    return tuple(name if nth == 1 else f"{name}#{nth}" for name, nth in zip(names, repeats, strict=True))
