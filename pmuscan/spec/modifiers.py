"""Modifiers, and the terms that every PMU takes (name, period, branch_type, ...): all but the config words."""

from collections.abc import Sequence
from typing import Any

from pmuscan.abi import attr as abi
from pmuscan.abi.cpulist import format_cpus, parse_cpus
from pmuscan.abi.terms import WORDS, parse_number, parse_scale
from pmuscan.hardware.drivers import driver_named_by
from pmuscan.resolve.support import UNSUPPORTED, Evidence, Support
from pmuscan.roots.paths import DEVICES
from pmuscan.spec.event import Event, Refusal, warned
from pmuscan.spec.rules import DriverRules
from pmuscan.spec.syntax import EventNode, Term
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu
from pmuscan.wording import did_you_mean, near_names

# In the order of enum perf_branch_sample_type.
_BRANCH_TYPES = (
    "u", "k", "hv", "any", "any_call", "any_ret", "ind_call", "abort_tx", "in_tx", "no_tx", "cond", "stack",
    "ind_jmp", "call", "no_flags", "no_cycles", "save_type", "hw_index", "priv", "counter",
)  # fmt: skip
_BRANCH_ANY, _BRANCH_LEVELS = 1 << 3, 0b111
_FLAG_TERMS = {
    "inherit": ("inherit", True), "no-inherit": ("inherit", False), "overwrite": ("write_backward", True),
    "no-overwrite": ("write_backward", False), "aux-output": ("aux_output", True),
}  # fmt: skip
_NUMBER_TERMS = {
    "period": ("sample_period", 63), "freq": ("sample_freq", 63), "max-stack": ("sample_max_stack", 16),
    "aux-sample-size": ("aux_sample_size", 32),
}  # fmt: skip
_AUX_ACTIONS = {"start-paused": "aux_start_paused", "pause": "aux_pause", "resume": "aux_resume"}
_RATIO = "ratio-to-prev"
_TOOL_TERMS = ("percore", "nr", "stack-size")
_SETTINGS = frozenset((
    *_FLAG_TERMS, *_NUMBER_TERMS, *_TOOL_TERMS, "name", "metric-id", "cpu", "time", "branch_type", "call-graph",
    "aux-action", _RATIO,
))  # fmt: skip
_LEVELS = {"u": "exclude_user", "k": "exclude_kernel", "h": "exclude_hv"}
_SIDES = {"G": "exclude_guest", "H": "exclude_host"}


def is_setting(term: Term) -> bool:
    return term.name.lower() in _SETTINGS or term.name.startswith("@")


def apply_settings(event: Event, terms: Sequence[Term], hardware: Hardware) -> Event:
    for term in terms:
        name = term.name.lower()
        if name == "name":
            event = event._replace(name=_text(term))
        elif name == "cpu":
            event = _restrict_cpus(event, term, hardware)
        elif name.startswith("@"):
            event = _with_sink(event, term, hardware)
        elif name in _TOOL_TERMS:
            event = warned(event, f"{term.name} tells perf what to do, and is no part of the attr")
        elif name not in ("metric-id", _RATIO):
            event = event._replace(attr=event.attr._replace(**_attr_changes(event.attr, name, term)))
        if name == "call-graph" and _text(term) in ("dwarf", "lbr"):
            event = warned(event, f"call-graph={_text(term)} needs more set-up than this attr holds")
        if event.attr.sample_period and event.attr.sample_freq:
            raise Refusal("period and freq exclude each other", term.column)
    return event


def _attr_changes(attr: abi.Attr, name: str, term: Term) -> dict[str, Any]:
    def sampling(bit: int, wanted: object) -> dict[str, int]:
        return {"sample_type": attr.sample_type | bit if wanted else attr.sample_type & ~bit}

    if name in _FLAG_TERMS:
        field, meaning = _FLAG_TERMS[name]
        return {field: bool(_number(term, 1, default=1)) == meaning}
    if name in _NUMBER_TERMS:
        field, bits = _NUMBER_TERMS[name]
        value = _number(term, (1 << bits) - 1)
        return {field: value} | (sampling(abi.SAMPLE_AUX, value) if name == "aux-sample-size" else {})
    if name == "time":
        return sampling(abi.SAMPLE_TIME, _number(term, 1, default=1))
    if name == "call-graph":
        return sampling(abi.SAMPLE_CALLCHAIN, _choice(term, _text(term), ("fp", "dwarf", "lbr", "no")) != "no")
    if name == "aux-action":
        return {_AUX_ACTIONS[_choice(term, _text(term), tuple(_AUX_ACTIONS))]: True}
    kinds = [] if _text(term) == "no" else _text(term).replace("|", ",").split(",")
    mask = sum({1 << _BRANCH_TYPES.index(_choice(term, kind, _BRANCH_TYPES)) for kind in kinds})
    mask |= _BRANCH_ANY if kinds and not mask & ~_BRANCH_LEVELS else 0
    return {"branch_sample_type": mask} | sampling(abi.SAMPLE_BRANCH_STACK, mask)


def _number(term: Term, maximum: int, default: int | None = None) -> int:
    value = default if term.value is None else term.value
    if not isinstance(value, int) or value > maximum:
        raise Refusal(f"{term.name} takes a number in 0..{maximum}", term.value_column)
    return value


def _text(term: Term) -> str:
    if not term.written:
        raise Refusal(f"{term.name} needs a value", term.value_column)
    return term.written


def _choice(term: Term, given: str, known: Sequence[str]) -> str:
    if given.lower() not in known:
        raise Refusal(f"{term.name} takes {', '.join(known)}", term.value_column, near_names(given, known))
    return given.lower()


def _with_sink(event: Event, term: Term, hardware: Hardware) -> Event:
    """`@NAME` chooses where a CoreSight trace goes. The driver knows a sink by the number in sinks/NAME."""
    field = event.pmu.format("sinkid") if event.pmu else None
    if event.pmu is None or field is None:
        return warned(event, f"{term.name} is left out: only a PMU with a sinkid, such as cs_etm, takes a sink")
    folder, name = f"{DEVICES}/{event.pmu.name}/sinks", term.name[1:]
    sinks = hardware.reader.names(folder)
    number = hardware.reader.value(f"{folder}/{name}", parse_number) if name in sinks else None
    if number is None or number > field.maximum:
        hint = did_you_mean(near_names(name, sinks))
        return warned(event, f"{term.name} is left out, as {event.pmu.name} has no such sink{hint}")
    word = event.attr.words[field.word] & ~field.mask | field.pack(number)
    changes: dict[str, Any] = {WORDS[field.word]: word}
    return event._replace(attr=event.attr._replace(**changes))


def _restrict_cpus(event: Event, term: Term, hardware: Hardware) -> Event:
    pmu = hardware.pmus.get(_text(term))
    text = format_cpus(pmu.cpus or ()) if pmu else _text(term)
    try:
        wanted = parse_cpus(text)
    except ValueError as error:
        raise Refusal(f"cpu takes a PMU's name or a CPU list: {error}", term.value_column) from None
    # The kernel moves an uncore event to the CPU that reads its counter, so any CPU will do for one.
    allowed = event.cpus if event.pmu and event.pmu.kind != "uncore" else None
    if event.pmu and (driver := driver_named_by(event.pmu.name)) and driver.has_associated_cpus:
        allowed = hardware.reader.value(f"{DEVICES}/{event.pmu.name}/associated_cpus", parse_cpus)
    allowed = hardware.online_cpus if allowed is None else allowed
    cpus = wanted if allowed is None else tuple(sorted(set(wanted).intersection(allowed)))
    if not cpus:
        raise Refusal(f"the event can count only on the CPUs {format_cpus(allowed or ())}", term.value_column)
    event = event._replace(cpus=cpus)
    return _on_own_socket(event, event.pmu, hardware) if event.pmu and event.pmu.kind == "uncore" else event


def _on_own_socket(event: Event, pmu: Pmu, hardware: Hardware) -> Event:
    """Some uncore PMUs have an instance for each socket, and a cpumask that names only that one."""
    own = hardware.topology.units("socket", pmu.cpus or ())
    strays = [cpu for cpu in event.cpus or () if own and hardware.topology.position(cpu, "socket") not in own]
    if not strays:
        return event
    problem = f"{pmu.name} is not on the socket of CPU {format_cpus(strays)}; write cpu={format_cpus(pmu.cpus or ())}"
    if (driver := driver_named_by(pmu.name)) and driver.keeps_to_its_socket:
        return event._replace(support=Support(UNSUPPORTED, f"the kernel will refuse it: {problem}"))
    return warned(event, f"it counts on another socket: {problem}")


def apply_modifiers(event: Event, letters: str, column: int, evidence: Evidence) -> Event:
    """A group's modifiers come after its members', and add to what those count."""
    attr = event.attr
    changes: dict[str, Any] = {}
    for flags in (_LEVELS, _SIDES):
        if any(letter in letters for letter in flags):
            fresh = not any(getattr(attr, flag) for flag in flags.values())
            changes |= {flag: key not in letters and (fresh or getattr(attr, flag)) for key, flag in flags.items()}
    changes |= {
        flag: True for key, flag in (("I", "exclude_idle"), ("D", "pinned"), ("e", "exclusive")) if key in letters
    }
    changes["precise_ip"] = attr.precise_ip + letters.count("p")
    if changes["precise_ip"] > 3:
        raise Refusal("with the group's, the modifiers ask for more than ppp", column)
    if "S" in letters:
        changes["sample_type"] = attr.sample_type | abi.SAMPLE_READ
    if "P" in letters:
        most = DriverRules(evidence).most_precise(event._replace(attr=attr._replace(**changes)))
        changes["precise_ip"] = max(changes["precise_ip"], most or 0)
        if most is None:
            event = warned(event, "P changes nothing, as the PMU does not tell its max_precise")
    for letter in letters:
        if letter in "WbRX":
            event = warned(event, f"the modifier {letter} tells perf what to do, and is no part of the attr")
    return event._replace(attr=attr._replace(**changes))


def with_ratios(nodes: Sequence[EventNode], members: list[list[Event]]) -> list[list[Event]]:
    """ratio-to-prev samples on the ratio of two events, by Intel's auto counter reload (intel-acr.txt).

    `members` has the events of each node of a group. An event outside a group is a group of one.
    """
    for at, node in enumerate(nodes):
        for term in node.terms or ():
            if term.name.lower() == _RATIO:
                members[at] = [_paired(event, _ratio(term), members[:at]) for event in members[at]]
    return members


def _ratio(term: Term) -> float:
    try:
        return parse_scale(term.written)
    except ValueError:
        raise Refusal(f"{_RATIO} takes a positive number such as 0.5", term.value_column) from None


def _paired(event: Event, ratio: float, earlier: list[list[Event]]) -> Event:
    """Also changes the event before it, in `earlier`. Each reloads the other's counter, and this one its own too."""
    before = earlier[-1] if earlier else []
    at = next((at for at, other in enumerate(before) if other.pmu is event.pmu), None)
    field = event.pmu.format("acr_mask") if event.pmu else None
    if at is None:
        return warned(event, f"{_RATIO} is left out: it needs an event of the same PMU just before it in a group")
    if field is None or field.word != 2:
        return warned(event, f"{_RATIO} is left out: the PMU has no acr_mask, so it cannot reload its counters")
    previous = before[at].attr
    if previous.config2:
        return warned(event, f"{_RATIO} is left out: the event before it has an acr_mask already")
    first = previous.sample_period or event.attr.sample_period / ratio
    second = previous.sample_period * ratio or event.attr.sample_period
    if not 1 <= min(first, second) <= max(first, second) < 1 << 63:
        return warned(
            event, f"{_RATIO} is left out: one of the two events needs a period, and the ratio must give the other one"
        )
    own_bit = 1 << sum(any(other.pmu is event.pmu for other in member) for member in earlier)
    if own_bit > field.maximum:
        return warned(event, f"{_RATIO} is left out: the event is too far down its group for acr_mask")
    before[at] = before[at]._replace(attr=previous._replace(sample_period=int(first), sample_freq=0, config2=own_bit))
    return event._replace(
        attr=event.attr._replace(sample_period=int(second), sample_freq=0, config2=own_bit | own_bit >> 1)
    )
