"""An event spec into perf_event_attrs: finds what each name refers to, on which PMUs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

from pmuscan import limits
from pmuscan.abi import attr as abi
from pmuscan.abi.attr import Attr
from pmuscan.abi.terms import WORDS
from pmuscan.errors import SpecError, near_names
from pmuscan.resolve import generic
from pmuscan.resolve.index import Definition
from pmuscan.resolve.selectors import near_pmus, pmus_named
from pmuscan.spec.builder import RAW_CODE, Builder, raw_code
from pmuscan.spec.event import Event, Refusal, near_if_asked, warned
from pmuscan.spec.groups import Group, arrange, split_by_core_type, split_group
from pmuscan.spec.modifiers import apply_modifiers, apply_settings, is_setting, with_ratios
from pmuscan.spec.rules import DriverRules
from pmuscan.spec.syntax import EventNode, GroupNode, Term, check_modifiers, members_of, parse_spec
from pmuscan.sysfs.pmu import Pmu

_ACCESS_BITS = {"r": 1, "w": 2, "x": 4}


class Encoder:
    """`suggest=False` spares the search for near names, where only yes or no matters."""

    def __init__(self, builder: Builder, *, suggest: bool = True) -> None:
        self.index = builder.index
        self.builder = builder
        self.hardware = builder.index.hardware
        self.suggest = suggest
        self.evidence = builder.index.evidence
        self.rules = DriverRules(self.evidence)

    def encode(self, spec: str) -> list[Event]:
        """In perf's syntax, or else in libpfm4's or Intel's."""
        try:
            return self.encode_perf(spec)
        except SpecError as refusal:
            from pmuscan.spec.spellings import encode_respelled

            return encode_respelled(self, spec, refusal)

    def encode_perf(self, spec: str) -> list[Event]:
        """Leaves out the times that perf measures itself, so that a list from a perf command line works."""
        events, times = self._with_times(spec)
        if not times:
            return events
        cause = f"{times[0][1]} is a quantity that perf computes, not an event that the kernel counts"
        if not events:
            raise SpecError(spec, times[0][0], cause + "; `pmuscan stat` measures it")
        names = ", ".join(dict.fromkeys(name for _, name in times))
        return [
            warned(events[0], f"left out: {names}, which no kernel counts; `pmuscan stat` measures it"),
            *events[1:],
        ]

    def encode_with_tools(self, spec: str) -> tuple[list[Event], list[tuple[int, str]]]:
        """The events, and apart from them the column and name of each duration_time, user_time and system_time."""
        try:
            return self._with_times(spec)
        except SpecError as refusal:
            from pmuscan.spec.spellings import encode_respelled, perf_spelling

            events, times = self._with_times(perf_spelling(self, spec))
            return events if times else encode_respelled(self, spec, refusal), times

    def _with_times(self, spec: str) -> tuple[list[Event], list[tuple[int, str]]]:
        times: list[tuple[int, str]] = []
        try:
            # Most specs are one name, which needs no parser.
            found = [] if "/" in spec else self.index.find(spec.lower())
            items = self.builder.on_each(spec, found, ()) if found else self._parsed(spec, times)
        except Refusal as refusal:
            suggestions = refusal.suggestions if self.suggest else ()
            raise SpecError(spec, refusal.column or 1, refusal.cause, suggestions, refusal.kind) from None
        return self.rules.checked(arrange(items), only_words=bool(found)), times

    def _parsed(self, spec: str, times: list[tuple[int, str]]) -> list[Event | Group]:
        items: list[Event | Group] = []
        count = 0
        for item in parse_spec(spec):
            nodes, members = [], []
            for node in members_of(item):
                if name := time_event(node):
                    times.append((node.column, name))
                    continue
                try:
                    members.append([event._replace(column=node.column) for event in self._event(spec, node)])
                except Refusal as refusal:
                    refusal.column = refusal.column or node.column
                    raise
                nodes.append(node)
                if (count := count + len(members[-1])) > limits.SPEC_EVENTS:
                    raise Refusal(f"the spec gives more events than the limit of {limits.SPEC_EVENTS}", node.column)
            if members := with_ratios(nodes, members):
                items += self._groups(item, members) if isinstance(item, GroupNode) else members[0]
        return items

    def _groups(self, node: GroupNode, members: list[list[Event]]) -> list[Group]:
        def modified(event: Event, position: int) -> Event:
            # Only a leader can be pinned or exclusive.
            letters = node.modifiers.replace("D", "").replace("e", "") if position else node.modifiers
            return apply_modifiers(event, letters, node.modifiers_column, self.evidence) if letters else event

        groups = []
        for group in split_group(members):
            groups += split_by_core_type(group, self.hardware.core_types(group.pmu).values() if group.pmu else ())
        return [Group(tuple(modified(event, at) for at, event in enumerate(group.events))) for group in groups]

    def owner(self, number: int) -> Pmu | None:
        """The one PMU that serves a type."""
        cores = self.hardware.core_pmus
        if number in (abi.HARDWARE, abi.HW_CACHE) or (number == abi.RAW and number not in self._by_type):
            return cores[0] if len(cores) == 1 else self._by_type.get(number)
        return self._by_type.get(number)

    @cached_property
    def _by_type(self) -> dict[int | None, Pmu]:
        return {pmu.type: pmu for pmu in reversed(list(self.hardware.pmus.values()))}

    def _event(self, spec: str, node: EventNode) -> list[Event]:
        _refuse_repeats(node.terms or ())
        terms = [term for term in node.terms or () if not is_setting(term)]
        if node.kind == "name":
            events = self._named(node, terms)
        elif node.kind == "tracepoint":
            events = self._tracepoints(spec, node, terms)
        elif node.kind == "breakpoint":
            events = [self._breakpoint(node, terms)]
        else:
            events = [self._numeric(node, terms)]
        if settings := [term for term in node.terms or () if is_setting(term)]:
            events = self._with_settings(events, settings)
        if "W" in node.modifiers:
            raise Refusal("the modifier W is for groups", node.modifiers_column + node.modifiers.index("W"))
        if not node.modifiers:
            return events
        return [apply_modifiers(event, node.modifiers, node.modifiers_column, self.evidence) for event in events]

    def _with_settings(self, events: list[Event], settings: list[Term]) -> list[Event]:
        """`cpu=` may rule out some of a name's PMUs, but not all."""
        kept, refusals = [], []
        for event in events:
            try:
                kept.append(apply_settings(event, settings, self.hardware))
            except Refusal as refusal:
                refusals.append(refusal)
        if not kept:
            raise refusals[0]
        return kept

    def _named(self, node: EventNode, terms: list[Term]) -> list[Event]:
        name = node.head.lower()
        pmus = [] if node.terms is None else pmus_named(self.hardware, node.head)
        try:
            if pmus:
                return self.builder.on_each(node.text, [(pmu, None) for pmu in pmus], terms)
        except Refusal:
            if not self.index.find(name):  # else it is an event that has a PMU's name
                raise
        if found := self.index.find(name):
            return self.builder.on_each(node.text, found, terms)
        if entry := generic.SOFTWARE_EVENTS.get(name):  # a partial tree may lack the software PMU
            scale, unit = Definition(entry, None).scale_and_unit
            event = self._plain(node.text, abi.SOFTWARE, int(entry.terms.partition("=")[2]), terms)
            return [event._replace(scale=scale, unit=unit)]
        if (code := raw_code(node.head, node.column)) is not None:
            return [self._raw(node, code, terms)]
        raise self._unknown(node)

    def _plain(self, name: str, number: int, config: int, terms: Sequence[Term]) -> Event:
        """An event given by its type. It has no PMU's formats, so only whole words can be set."""
        words = dict.fromkeys(WORDS, 0) | {"config": config}
        for term in terms:
            if term.name.lower() not in WORDS[1:] or not isinstance(term.value, int):
                cause = f"this event takes only config1..4=NUMBER and terms such as name and period, not '{term.name}'"
                raise Refusal(cause, term.column)
            words[term.name.lower()] = term.value
        pmu = self.owner(number)
        attr = Attr(number, byte_order=self.hardware.byte_order)._replace(**words)  # type: ignore[arg-type]
        return Event(name, pmu, self.builder.cpus(pmu) if pmu else None, attr, support=self.evidence.of_attr(pmu, attr))

    def _raw(self, node: EventNode, code: int, terms: Sequence[Term]) -> Event:
        cores = self.hardware.core_pmus
        if not cores:
            raise self.no_core_pmu()
        event = self._plain(node.text, abi.RAW, code, terms)
        if node.head.isalpha():
            event = warned(event, f"no event has the name {node.head}, so it is read as the raw code {code:#x}")
        if len(cores) > 1 or event.pmu is not cores[0]:
            counts = f"counts only on {event.pmu.name}" if event.pmu else "does not say which core PMU is meant"
            event = warned(event, f"a raw code {counts}; write {cores[0].name}/r{code:x}/ to choose the PMU")
        return event

    def _numeric(self, node: EventNode, terms: Sequence[Term]) -> Event:
        number, config = node.numbers
        if number >> 32:
            raise Refusal("a type takes 0..0xffffffff")
        cores = self.hardware.core_pmus
        if number in (abi.HARDWARE, abi.HW_CACHE, abi.RAW) and not cores:
            raise self.no_core_pmu()
        event = self._plain(node.text, number, config, terms)
        if number in (abi.HARDWARE, abi.HW_CACHE) and config >> 32:
            pmu = next((pmu for pmu in cores if pmu.type == config >> 32), None)
            if pmu is None:
                raise Refusal(f"no core PMU has the type {config >> 32}, which the high half of the config names")
            return event._replace(pmu=pmu, cpus=self.builder.cpus(pmu), support=self.evidence.of_attr(pmu, event.attr))
        if event.pmu is None and number > abi.BREAKPOINT:
            raise Refusal(f"no PMU has the type {number}")
        if event.pmu is None and number in (abi.HARDWARE, abi.HW_CACHE, abi.RAW):
            return warned(event, "it does not say which core PMU is meant, so the kernel takes only one")
        return event

    def _breakpoint(self, node: EventNode, terms: Sequence[Term]) -> Event:
        if terms:
            raise Refusal(f"a breakpoint takes terms such as name and period, not '{terms[0].name}'", terms[0].column)
        access = node.tail or "rw"
        # x86 wants the size of a long for an instruction breakpoint; arm64's instructions have four bytes.
        arch = self.hardware.arch or "x86_64"
        is_long = access == "x" and self.hardware.arch_family != "arm64" and ("64" in arch or arch == "s390x")
        address, length = (*node.numbers, 0)[:2]
        event = self._plain(node.text, abi.BREAKPOINT, 0, ())
        bp_type = sum(_ACCESS_BITS[letter] for letter in access)
        attr = event.attr._replace(config1=address, config2=length or (8 if is_long else 4), bp_type=bp_type)
        return event._replace(attr=attr)

    def _tracepoints(self, spec: str, node: EventNode, terms: Sequence[Term]) -> list[Event]:
        tracefs = self.hardware.tracefs
        found = tracefs.find(node.head, node.tail)
        if found:
            suffix = f":{node.modifiers}" if node.modifiers else ""
            return [self._plain(name + suffix, abi.TRACEPOINT, number, terms) for name, number in found.items()]
        name = node.head.lower()
        if node.head not in tracefs.systems and (
            self.index.find(name) or generic.core_event(name) or re.fullmatch(RAW_CODE, name)
        ):
            check_modifiers(spec, node.tail, node.column + len(node.head) + 1)
        if tracefs.problem:
            raise Refusal(
                f"no tracepoint {node.head}:{node.tail} can be looked up: {tracefs.problem}", kind="no-tracefs"
            )
        systems = [node.head] if node.head in tracefs.systems else near_names(node.head, tracefs.systems)
        known = [f"{system}:{event}" for system in systems for event in tracefs.events(system)]
        raise Refusal(f"no tracepoint {node.head}:{node.tail}", 0, near_names(f"{node.head}:{node.tail}", known))

    def _unknown(self, node: EventNode) -> Refusal:
        name, pmus = node.head.lower(), self.hardware.pmus
        if name in generic.TOOL_EVENTS:
            return Refusal(f"{name} is a quantity that perf computes, not an event that the kernel counts")
        if not self.hardware.core_pmus and (name.startswith("cpu") or self._is_core_event(name)):
            return self.no_core_pmu([f"{pmu.name}/{name}/" for pmu in self.index.in_sysfs.get(name, ())[:3]])
        if self.suggest and (absence := self.index.absence(name)):
            return Refusal(f"no event '{node.head}' on this machine: {absence}", kind="unknown-event")
        if node.terms is None:
            near = [f"{node.head}//"] if node.head in pmus else near_if_asked(name, self.index.names)
            return Refusal(f"no event '{node.head}' on this machine", 0, near, "unknown-event")
        near = near_pmus(self.hardware, name) or near_if_asked(name, self.index.names)
        return Refusal(f"no PMU or event '{node.head}' on this machine", 0, near, "unknown-event")

    def no_core_pmu(self, suggestions: Sequence[str] = ()) -> Refusal:
        hint = "`pmuscan doctor` says why"
        if self.hardware.cpus.override:
            hint = f"to encode for that CPU without its machine, use --root cpu:{self.hardware.cpuid}"
        return Refusal(f"this machine has no core PMU; {hint}", 0, suggestions, "no-core-pmu")

    def _is_core_event(self, name: str) -> bool:
        tables = [choice.table for _, choice in self.index.judge.choices(self.hardware.cpuid)]
        return generic.core_event(name) is not None or any(
            name in named and (not scope.unit or scope.unit.startswith("cpu"))
            for table in tables
            for scope, named in table.contents.events.items()
        )


def time_event(node: EventNode) -> str | None:
    """duration_time, user_time or system_time, if that is what the node names, also as tool/NAME/."""
    name = (node.terms[0].name if node.terms and node.head.lower() == "tool" else node.head).lower()
    return name if node.kind == "name" and name in generic.TIME_EVENTS else None


def _refuse_repeats(terms: Sequence[Term]) -> None:
    """perf would OR the two values, which gives a third that nobody asked for."""
    seen: dict[str, int | str | None] = {}
    for term in terms:
        value = 1 if term.value is None else term.value
        if seen.setdefault(term.name.lower(), value) != value:
            raise Refusal(f"{term.name} is given twice, with different values", term.column)
