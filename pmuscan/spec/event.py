"""The result of encoding, and the two ways in which two events can be the same."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from pmuscan.abi.attr import FILTERS, HARDWARE, HW_CACHE, RAW, SOFTWARE, Attr
from pmuscan.catalog.entry import Entry
from pmuscan.errors import RefusalKind
from pmuscan.resolve.support import RAW_NUMBER, Support, best, worst
from pmuscan.sysfs.pmu import Pmu
from pmuscan.wording import near_names

TRIAL_PERIOD = 1 << 20  # stands for perf's default frequency while an event that samples is tried
SLOTS = 0x0400  # event=0,umask=4
_FIRST_METRIC, _LAST_METRIC = 0x8000, 0x8700  # event=0,umask=0x80..0x87 (arch/x86/include/asm/perf_event.h)


class Event(NamedTuple):
    """One perf_event_attr, and where to open it. Use the fields by name; their order may change."""

    name: str
    pmu: Pmu | None  # None where no one PMU owns the type
    cpus: tuple[int, ...] | None  # None for any CPU
    attr: Attr
    scale: float = 1.0
    unit: str = ""
    per_pkg: bool = False
    snapshot: bool = False
    default_period: int | None = None  # what the table suggests; it is not in the attr
    warnings: tuple[str, ...] = ()
    entry: Entry | None = None  # of the table that defines it
    group: int | None = None
    implied: bool = False
    support: Support = RAW_NUMBER  # the reason of an unsupported event is among its warnings too
    needs_period: bool = False  # the kernel opens it only once it has a period
    column: int = 1  # where its name starts in the spec


AttrKey = tuple[Attr, tuple[int, ...] | None]


def attr_key(event: Event) -> AttrKey:
    """Equal for two events that are opened alike, however they are spelt. They can share one counter."""
    return event.attr, event.cpus


class CountKey(NamedTuple):
    """What decides an event's count."""

    pmu: str | None
    words: tuple[int, ...]
    filters: tuple[str, ...]
    cpus: tuple[int, ...] | None


def count_key(event: Event) -> CountKey:
    """Equal for two events that give the same count, though one may be precise, pinned or sampled."""
    attr = event.attr
    # A generic event may or may not name its PMU in the high half.
    config = attr.config & 0xFFFFFFFF if event.pmu and attr.type in (HARDWARE, HW_CACHE) else attr.config
    is_clock = attr.type == SOFTWARE and config <= 1  # cpu-clock and task-clock count all modes, whatever is asked
    filters = () if is_clock else tuple(flag for flag in FILTERS if getattr(attr, flag))
    words = attr.type, config, attr.config1, attr.config2, attr.config3, attr.config4, attr.bp_type
    return CountKey(event.pmu.name if event.pmu else None, words, filters, event.cpus)


def support_of(events: Iterable[Event]) -> Support:
    """For the events of one spec, which needs each of its names on at least one PMU."""
    names: dict[tuple[int, str], list[Support]] = {}
    for event in events:
        names.setdefault((event.column, event.name), []).append(event.support)
    return worst(map(best, names.values()))


def warned(event: Event, *warnings: str) -> Event:
    return event._replace(warnings=event.warnings + warnings) if warnings else event


def is_topdown_metric(event: Event) -> bool:
    """Whether it is read from the PERF_METRICS register, which works only in a group that `slots` leads."""
    config = event.attr.config
    return (
        _FIRST_METRIC <= config <= _LAST_METRIC and not config & 0xFF and not event.attr.config1 and _has_slots(event)
    )


def is_slots(event: Event) -> bool:
    return event.attr.config == SLOTS and _has_slots(event)


def _has_slots(event: Event) -> bool:
    return event.attr.type == RAW and event.pmu is not None and "slots" in event.pmu.event_names


class Refusal(Exception):
    """Why an event cannot be encoded. The encoder adds the spec, and the event's column if there is no better."""

    def __init__(
        self, cause: str, column: int = 0, suggestions: Iterable[str] = (), kind: RefusalKind = "invalid"
    ) -> None:
        super().__init__(cause)
        self.kind = kind
        self.cause = cause
        self.column = column
        self.suggestions = suggestions


def near_if_asked(name: str, known: Callable[[], Iterable[str]]) -> Iterator[str]:
    """Suggestions that are searched for only if they are shown; of a hundred siblings' refusals, one is."""
    yield from near_names(name, known())
