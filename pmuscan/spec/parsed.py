"""A spec in perf's syntax into events: finds what each of its names refers to, on which PMUs."""

import re
from collections.abc import Sequence

from pmuscan import limits
from pmuscan.abi import attr as abi
from pmuscan.abi.attr import attr_of
from pmuscan.abi.terms import WORDS
from pmuscan.resolve import generic
from pmuscan.resolve.selectors import near_pmus, pmus_named
from pmuscan.resolve.verdicts import Definition
from pmuscan.spec.builder import RAW_CODE, Builder, raw_code
from pmuscan.spec.event import Event, Refusal, near_if_asked, warned
from pmuscan.spec.groups import Group, arrange, split_by_core_type, split_group
from pmuscan.spec.modifiers import apply_modifiers, apply_settings, is_setting, with_ratios
from pmuscan.spec.syntax import EventNode, GroupNode, Term, check_modifiers, members_of, parse_spec
from pmuscan.wording import near_names

_ACCESS_BITS = {"r": 1, "w": 2, "x": 4}


def encode_parsed(builder: Builder, spec: str, suggest: bool) -> tuple[list[Event], list[tuple[int, str]]]:
    """The events in their final order, and the column and name of each time that perf measures itself."""
    items: list[Event | Group] = []
    times = []
    count = 0
    for item in parse_spec(spec):
        nodes, members = [], []
        for node in members_of(item):
            if name := _time_event(node):
                times.append((node.column, name))
                continue
            try:
                members.append([event._replace(column=node.column) for event in _event(builder, spec, node, suggest)])
            except Refusal as refusal:
                refusal.column = refusal.column or node.column
                raise
            nodes.append(node)
            if (count := count + len(members[-1])) > limits.SPEC_EVENTS:
                raise Refusal(f"the spec gives more events than the limit of {limits.SPEC_EVENTS}", node.column)
        if members := with_ratios(nodes, members):
            items += _groups(builder, item, members) if isinstance(item, GroupNode) else members[0]
    return arrange(items), times


def _groups(builder: Builder, node: GroupNode, members: list[list[Event]]) -> list[Group]:
    def modified(event: Event, position: int) -> Event:
        # Only a leader can be pinned or exclusive.
        letters = node.modifiers.replace("D", "").replace("e", "") if position else node.modifiers
        return apply_modifiers(event, letters, node.modifiers_column, builder.evidence) if letters else event

    groups = []
    for group in split_group(members):
        groups += split_by_core_type(group, builder.hardware.core_types(group.pmu).values() if group.pmu else ())
    return [Group(tuple(modified(event, at) for at, event in enumerate(group.events))) for group in groups]


def _event(builder: Builder, spec: str, node: EventNode, suggest: bool) -> list[Event]:
    _refuse_repeats(node.terms or ())
    terms = [term for term in node.terms or () if not is_setting(term)]
    if node.kind == "name":
        events = _named(builder, node, terms, suggest)
    elif node.kind == "tracepoint":
        events = _tracepoints(builder, spec, node, terms)
    elif node.kind == "breakpoint":
        events = [_breakpoint(builder, node, terms)]
    else:
        events = [_numeric(builder, node, terms)]
    if settings := [term for term in node.terms or () if is_setting(term)]:
        events = _with_settings(builder, events, settings)
    if "W" in node.modifiers:
        raise Refusal("the modifier W is for groups", node.modifiers_column + node.modifiers.index("W"))
    if not node.modifiers:
        return events
    return [apply_modifiers(event, node.modifiers, node.modifiers_column, builder.evidence) for event in events]


def _with_settings(builder: Builder, events: list[Event], settings: list[Term]) -> list[Event]:
    """`cpu=` may rule out some of a name's PMUs, but not all."""
    kept, refusals = [], []
    for event in events:
        try:
            kept.append(apply_settings(event, settings, builder.hardware))
        except Refusal as refusal:
            refusals.append(refusal)
    if not kept:
        raise refusals[0]
    return kept


def _named(builder: Builder, node: EventNode, terms: list[Term], suggest: bool) -> list[Event]:
    name = node.head.lower()
    pmus = [] if node.terms is None else pmus_named(builder.hardware, node.head)
    try:
        if pmus:
            return builder.on_each(node.text, [(pmu, None) for pmu in pmus], terms)
    except Refusal:
        if not builder.index.find(name):  # else it is an event that has a PMU's name
            raise
    if found := builder.index.find(name):
        return builder.on_each(node.text, found, terms)
    if entry := generic.SOFTWARE_EVENTS.get(name):  # a partial tree may lack the software PMU
        scale, unit = Definition(entry, None).scale_and_unit
        event = _plain(builder, node.text, abi.SOFTWARE, int(entry.terms.partition("=")[2]), terms)
        return [event._replace(scale=scale, unit=unit)]
    if (code := raw_code(node.head, node.column)) is not None:
        return [_raw(builder, node, code, terms)]
    raise _unknown(builder, node, suggest)


def _plain(builder: Builder, name: str, number: int, config: int, terms: Sequence[Term]) -> Event:
    """An event given by its type. It has no PMU's formats, so only whole words can be set."""
    words = [config, 0, 0, 0, 0]
    for term in terms:
        if term.name.lower() not in WORDS[1:] or not isinstance(term.value, int):
            cause = f"this event takes only config1..4=NUMBER and terms such as name and period, not '{term.name}'"
            raise Refusal(cause, term.column)
        words[WORDS.index(term.name.lower())] = term.value
    pmu = builder.owner(number)
    attr = attr_of(number, words, builder.hardware.byte_order)
    return Event(name, pmu, builder.cpus(pmu) if pmu else None, attr, support=builder.evidence.of_attr(pmu, attr))


def _raw(builder: Builder, node: EventNode, code: int, terms: Sequence[Term]) -> Event:
    cores = builder.hardware.core_pmus
    if not cores:
        raise builder.no_core_pmu()
    event = _plain(builder, node.text, abi.RAW, code, terms)
    if node.head.isalpha():
        event = warned(event, f"no event has the name {node.head}, so it is read as the raw code {code:#x}")
    if len(cores) > 1 or event.pmu is not cores[0]:
        counts = f"counts only on {event.pmu.name}" if event.pmu else "does not say which core PMU is meant"
        event = warned(event, f"a raw code {counts}; write {cores[0].name}/r{code:x}/ to choose the PMU")
    return event


def _numeric(builder: Builder, node: EventNode, terms: Sequence[Term]) -> Event:
    number, config = node.numbers
    if number >> 32:
        raise Refusal("a type takes 0..0xffffffff")
    cores = builder.hardware.core_pmus
    if number in (abi.HARDWARE, abi.HW_CACHE, abi.RAW) and not cores:
        raise builder.no_core_pmu()
    event = _plain(builder, node.text, number, config, terms)
    if number in (abi.HARDWARE, abi.HW_CACHE) and config >> 32:
        pmu = next((pmu for pmu in cores if pmu.type == config >> 32), None)
        if pmu is None:
            raise Refusal(f"no core PMU has the type {config >> 32}, which the high half of the config names")
        return event._replace(pmu=pmu, cpus=builder.cpus(pmu), support=builder.evidence.of_attr(pmu, event.attr))
    if event.pmu is None and number > abi.BREAKPOINT:
        raise Refusal(f"no PMU has the type {number}")
    if event.pmu is None and number in (abi.HARDWARE, abi.HW_CACHE, abi.RAW):
        return warned(event, "it does not say which core PMU is meant, so the kernel takes only one")
    return event


def _breakpoint(builder: Builder, node: EventNode, terms: Sequence[Term]) -> Event:
    if terms:
        raise Refusal(f"a breakpoint takes terms such as name and period, not '{terms[0].name}'", terms[0].column)
    access = node.tail or "rw"
    # x86 wants the size of a long for an instruction breakpoint; arm64's instructions have four bytes.
    arch = builder.hardware.arch or "x86_64"
    is_long = access == "x" and builder.hardware.arch_family != "arm64" and ("64" in arch or arch == "s390x")
    address, length = (*node.numbers, 0)[:2]
    event = _plain(builder, node.text, abi.BREAKPOINT, 0, ())
    bp_type = sum(_ACCESS_BITS[letter] for letter in access)
    attr = event.attr._replace(config1=address, config2=length or (8 if is_long else 4), bp_type=bp_type)
    return event._replace(attr=attr)


def _tracepoints(builder: Builder, spec: str, node: EventNode, terms: Sequence[Term]) -> list[Event]:
    tracefs = builder.hardware.tracefs
    found = tracefs.find(node.head, node.tail)
    if found:
        suffix = f":{node.modifiers}" if node.modifiers else ""
        return [_plain(builder, name + suffix, abi.TRACEPOINT, number, terms) for name, number in found.items()]
    name = node.head.lower()
    if node.head not in tracefs.systems and (
        builder.index.find(name) or generic.core_event(name) or re.fullmatch(RAW_CODE, name)
    ):
        check_modifiers(spec, node.tail, node.column + len(node.head) + 1)
    if tracefs.problem:
        raise Refusal(f"no tracepoint {node.head}:{node.tail} can be looked up: {tracefs.problem}", kind="no-tracefs")
    systems = [node.head] if node.head in tracefs.systems else near_names(node.head, tracefs.systems)
    known = [f"{system}:{event}" for system in systems for event in tracefs.events(system)]
    raise Refusal(f"no tracepoint {node.head}:{node.tail}", 0, near_names(f"{node.head}:{node.tail}", known))


def _unknown(builder: Builder, node: EventNode, suggest: bool) -> Refusal:
    name, pmus = node.head.lower(), builder.hardware.pmus
    if name in generic.TOOL_EVENTS:
        return Refusal(f"{name} is a quantity that perf computes, not an event that the kernel counts")
    if not builder.hardware.core_pmus and (name.startswith("cpu") or _is_core_event(builder, name)):
        return builder.no_core_pmu([f"{pmu.name}/{name}/" for pmu in builder.index.in_sysfs.get(name, ())[:3]])
    if suggest and (absence := builder.index.absence(name)):
        return Refusal(f"no event '{node.head}' on this machine: {absence}", kind="unknown-event")
    if node.terms is None:
        near = [f"{node.head}//"] if node.head in pmus else near_if_asked(name, builder.index.names)
        return Refusal(f"no event '{node.head}' on this machine", 0, near, "unknown-event")
    near = near_pmus(builder.hardware, name) or near_if_asked(name, builder.index.names)
    return Refusal(f"no PMU or event '{node.head}' on this machine", 0, near, "unknown-event")


def _is_core_event(builder: Builder, name: str) -> bool:
    tables = [choice.table for _, choice in builder.index.judge.choices(builder.hardware.cpuid)]
    return generic.core_event(name) is not None or any(
        name in named and (not scope.unit or scope.unit.startswith("cpu"))
        for table in tables
        for scope, named in table.contents.events.items()
    )


def _time_event(node: EventNode) -> str | None:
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
