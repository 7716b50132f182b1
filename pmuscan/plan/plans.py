"""A plan: groups of events, the counters that they take, and the arguments that make `perf stat` open them."""

import re
import shlex
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from pmuscan.abi.attr import HARDWARE, HW_CACHE, Attr
from pmuscan.abi.formats import covering_fields
from pmuscan.abi.terms import WORDS, show_number
from pmuscan.errors import SpecError
from pmuscan.plan.counters import CounterSet as CounterSet
from pmuscan.resolve.selectors import pmus_named
from pmuscan.resolve.tablefacts import code_of
from pmuscan.spec.encoder import Encoder
from pmuscan.spec.event import Event, attr_key, is_slots
from pmuscan.sysfs.pmu import Pmu

_ARGUMENT_CHARS = 30_000  # well under what one argument of a program may have
# [pmu/]name[/][:modifiers], and nothing more
_PLAIN_NAME = re.compile(r"(?a)(?:[\w.]+/(?=.*/))?([A-Za-z][\w.\-]*)(?:[/:][A-Za-z]*)?")


class Spot(NamedTuple):
    """Stands for `plan.groups[group].events[member]`."""

    group: int
    member: int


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
        metric_spots: Mapping[tuple[str, str], Sequence[Spot]],
        encoder: Encoder,
        times: Sequence[str],
    ) -> None:
        self.groups = groups
        self.counters = counters
        self.warnings = warnings
        self.spots = spots  # for each asked event, on each of its PMUs
        self.metric_spots = metric_spots  # by a metric's name and PMU: where it reads its events
        self._encoder = encoder
        self._times = times

    def __repr__(self) -> str:
        return f"<Plan: {sum(len(group.events) for group in self.groups)} events in {len(self.groups)} groups>"

    @property
    def runs(self) -> int:
        """How often a command must run for every group to be counted all the time."""
        return 1 + max((group.run for group in self.groups), default=0)

    @cached_property
    def perf_args(self) -> tuple[str, ...]:
        """The arguments that make `perf stat` open these groups."""
        lists: list[list[str]] = [list(self._times)]
        has_slots, chars = False, 0
        for prefix, copies in _folded(self._encoder, self.groups):
            members = zip(*(copy.events for copy in copies), strict=True)
            specs = [_spec(self._encoder, prefix, same) for same in members]
            text = specs[0] if len(specs) == 1 else "{" + ",".join(specs) + "}"
            # Within one -e, perf moves `slots` and the top-down events of every group into the first.
            needs_slots = any(map(is_slots, copies[0].events))
            if (has_slots and needs_slots) or chars + len(text) > _ARGUMENT_CHARS:
                lists.append([])
                has_slots, chars = False, 0
            lists[-1].append(text)
            has_slots, chars = has_slots or needs_slots, chars + len(text)
        return tuple(argument for texts in lists if texts for argument in ("-e", ",".join(texts)))

    @property
    def perf_command(self) -> str:
        """Quoted for a shell. It counts until Ctrl-C, or while a command that is put after it runs.

        It is empty where there is nothing to count, as perf would then count its own default events.
        """
        return shlex.join(["perf", "stat", "-a", *self.perf_args]) if self.perf_args else ""


def sibling_groups(groups: Sequence[PlannedGroup]) -> list[list[PlannedGroup]]:
    """Each group with its copies on the other instances of its PMU."""
    alike: dict[Hashable, list[PlannedGroup]] = {}
    for number, group in enumerate(groups):
        key: Hashable = number
        if group.pmu and group.pmu.kind == "uncore" and all(event.cpus == group.pmu.cpus for event in group.events):
            key = group.pmu.stem, group.share, tuple(event.attr._replace(type=0) for event in group.events)
        alike.setdefault(key, []).append(group)
    return list(alike.values())


def _folded(encoder: Encoder, groups: Sequence[PlannedGroup]) -> Iterator[tuple[str, Sequence[PlannedGroup]]]:
    """A PMU's name and its group; or the name of a whole family, and the copy that each of them has."""
    for copies in sibling_groups(groups):
        pmus = [copy.pmu for copy in copies if copy.pmu]
        family = pmus[0].stem.rstrip("_") if len(pmus) > 1 else ""
        if family and set(pmus_named(encoder.hardware, family)) == set(pmus):
            yield family, copies
        else:
            yield from ((copy.pmu.name if copy.pmu else "", [copy]) for copy in copies)


def _spec(encoder: Encoder, prefix: str, copies: Sequence[Event]) -> str:
    """What perf turns into these copies of one event.

    A table's events are written as plain terms: the user's perf may lack the name, and it would OR a changed term into
    the event's own value. Each spelling is encoded again, and is used only if it gives the planned event.
    """
    wanted = set(map(attr_key, copies))

    def gives(spec: str) -> bool:
        try:
            return {attr_key(event) for event in encoder.encode(spec) if not event.implied} == wanted
        except SpecError:
            return False

    event = copies[0]
    pmu, modifiers = event.pmu, modifiers_of(event.attr)
    is_generic = event.attr.type in (HARDWARE, HW_CACHE)
    plain = _PLAIN_NAME.fullmatch(event.name)
    name = plain[1] if plain else ""
    labelled = f"{name}:{modifiers}" if modifiers else name
    as_written = [event.name, event.name + ("" if event.name.endswith("/") else ":") + modifiers]
    if pmu is None or not pmu.formats:
        return next(filter(gives, as_written), event.name)
    if len(copies) == 1:  # it may be an msr event in a core's group
        prefix = pmu.name
    names = ["slots"] if is_slots(event) else [name] if is_generic or name.lower() in pmu.event_names else []
    # perf looks for a bare name on uncore PMUs too.
    is_cores_alone = pmu.kind == "core" and all(p.kind == "core" for p in encoder.index.in_sysfs.get(name.lower(), ()))
    known = [*([labelled] if name in names and is_cores_alone else []), *(f"{prefix}/{n}/{modifiers}" for n in names)]
    if is_generic:
        known += [f"{prefix}/{event.entry.name}/{modifiers}"] if event.entry else []
        last = f"{event.attr.type}:{event.attr.config:#x}" + (f":{modifiers}" if modifiers else "")
    else:
        # perf prints the label in place of the spec, so it must mean the same counts.
        is_labelled = name and event.scale == 1 and gives(labelled)
        label = f",name={labelled}" if is_labelled else ""
        last = f"{prefix}/{plain_terms(pmu, event)}{label}/{modifiers}"
    return next(filter(gives, [*known, last, *as_written]), last)


def plain_terms(pmu: Pmu, event: Event) -> str:
    words = event.attr.words
    # Fields such as ldlat and offcore_rsp share bits. The spec, the table or events/ tells which is meant.
    code = words[0] & 0xFF, words[0] >> 8 & 0xFF
    same = (known.terms for known in pmu.events.values() if code_of(known.terms) == code)
    told = [event.name, event.entry.terms if event.entry else "event umask", *same]
    fields = covering_fields(pmu.formats, words, re.findall(r"\w+", " ".join(told).lower()))
    needed = [(name, field) for name, field in fields.items() if name in WORDS or WORDS[field.word] not in fields]
    ordered = sorted(needed, key=lambda item: (item[1].word, item[1].spans))
    return ",".join(f"{name}={show_number(field.unpack(words[field.word]))}" for name, field in ordered) or "config=0"


def modifiers_of(attr: Attr) -> str:
    levels = {"u": attr.exclude_user, "k": attr.exclude_kernel, "h": attr.exclude_hv}
    sides = {"G": attr.exclude_guest, "H": attr.exclude_host}
    letters = [key for choice in (levels, sides) if any(choice.values()) for key in choice if not choice[key]]
    letters += [key for key, is_set in (("I", attr.exclude_idle), ("D", attr.pinned), ("e", attr.exclusive)) if is_set]
    return "".join(letters) + "ppp"[: attr.precise_ip]
