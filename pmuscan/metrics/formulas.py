"""What the names in a machine's formulas mean, and so what each metric needs."""

import contextlib
import math
import re
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import NamedTuple

from pmuscan import limits
from pmuscan.catalog.entry import ANY_CORE, MetricEntry, split_scale_unit
from pmuscan.catalog.patterns import PatternError
from pmuscan.catalog.tableset import corrected_cpuid, cpuid_matches
from pmuscan.errors import SpecError
from pmuscan.metrics.expressions import (
    ExpressionError,
    Function,
    Input,
    Node,
    Unknown,
    applying,
    function_of,
    names_in,
    parse_expression,
    readable,
)
from pmuscan.metrics.literals import SIZES, SYSTEM_WIDE, TSC, Coverage, literal_value, runtime_parameter_count
from pmuscan.resolve import generic
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.resolve.tablefacts import facts_of
from pmuscan.spec.builder import RAW_CODE
from pmuscan.spec.encoder import Encoder
from pmuscan.spec.event import CountKey, Event, count_key, support_of
from pmuscan.spec.syntax import MODIFIERS

Key = tuple[str, str]  # a metric's name in lower case, and its PMU
NO_CORE_PMU = "this machine has no core PMU; `pmuscan doctor` says why"
UNTOLD_LITERAL = "the machine's files do not tell #{}"
UNTOLD_LATENCY = "{} is a retirement latency, and the table gives no mean for it"
_STANDARD_UNCORE = ("std.memory_", "std.package_")
# The top-down shares are refined by these events, which older perfs did not count. Without one, a share still holds.
_CORRECTIONS = re.compile(r"\b(int_misc\.uop_dropping|int_misc\.clears_count|br_mis_pred|stall_frontend_flush)\b", re.I)
_CORRECTED = ("frontend_bound", "bad_speculation", "backend_bound", "fetch_latency")
_LATENCY = re.compile(rf"(?:(?P<pmu>\w+)/)?(?P<name>[\w.]+)(?(pmu)/|:)(?=\w*R)[{MODIFIERS}]+")


class Variant(NamedTuple):
    """What makes one formula read different events."""

    coverage: Coverage
    parameter: int | None = None  # for the '?' of a POWER metric
    filters: tuple[str, ...] = ()  # the exclude_* flags that all of its events were counted with


class Needs(NamedTuple):
    events: tuple[str, ...] = ()
    latencies: tuple[str, ...] = ()
    clocks: tuple[str, ...] = ()
    has_tsc: bool = False
    parameters: tuple[int | None, ...] = (None,)  # the values that the '?' of a POWER metric runs through
    missing: tuple[str, ...] = ()
    available: bool = False
    is_computable: bool = False  # from counts, once any literal and latency that the problem names is known
    error: str | None = None
    problem: str = ""  # why counting would give it no value
    written: tuple[str, ...] = ()  # the events, with any '?' still in them
    corrections: tuple[str, ...] = ()  # those of the events that a value can do without


def is_standard(key: Key) -> bool:
    return key[0].startswith("std.")


def is_latency(spec: str) -> bool:
    """NAME:R is the cycles that an instruction with this event takes to retire, not a count."""
    return _LATENCY.fullmatch(spec) is not None


def tool_name(spec: str) -> str | None:
    """Which of the quantities that perf computes itself a name means: `duration_time` for tool/duration_time/u."""
    name = re.split("[/:]", spec.lower().removeprefix("tool/"))[0]
    return name if name in generic.TOOL_EVENTS else None


def with_parameter(spec: str, parameter: int | None) -> str:
    return spec if parameter is None else spec.replace("=?", f"={parameter}")


class Formulas:
    def __init__(self, encoder: Encoder, entries: dict[Key, MetricEntry]) -> None:
        self.hardware = encoder.hardware
        self.entries = entries
        self._encoder = encoder
        # Each is worked out once.
        self._encode, self.count_keys = cache(self._encoded), cache(self._count_keys)
        self.literal, self.function = cache(self._literal), cache(self._formula)
        self._uncounted = cache(lambda coverage: Evaluation(self, partial(self._before_counting, coverage)))

    def needs(self, key: Key, coverage: Coverage) -> Needs:
        entry = self.entries[key]
        try:
            value = self._uncounted(coverage)[key]
        except ExpressionError as error:
            self.hardware.warn(f"{entry.file}: the MetricExpr of {entry.name} cannot be used: {error}")
            return Needs(error=str(error), problem=f"its formula cannot be used: {error}")
        inputs = value.inputs if isinstance(value, Unknown) else ()
        if math.isnan(value) and not inputs:
            return Needs(problem=self._excuse(key) or "its formula has no value on this machine")

        def texts(*kinds: str) -> tuple[str, ...]:
            return tuple(dict.fromkeys(text for kind, text in inputs if kind in kinds))

        written, latencies = texts("event", "correction", "source_count", "aggr_nr"), texts("latency")
        parameters = self._parameters(key, *written)
        events = tuple(dict.fromkeys(with_parameter(spec, number) for spec in written for number in parameters))
        lacks = {spec: cause for spec in (*events, *latencies) if (cause := self._why_lacking(spec, key))}
        untold = [name for name in texts("literal") if name != TSC]
        causes = [f"{spec} is missing: {cause}" for spec, cause in lacks.items()]
        causes += self._mixed_core_types(events)
        is_computable = not causes
        causes += [UNTOLD_LITERAL.format(name) for name in untold]
        causes += [UNTOLD_LATENCY.format(spec) for spec in latencies if self.mean_latency(spec) is None]
        available = not lacks and not (untold and is_standard(key))
        problem = (not available and self._excuse(key)) or next(iter(causes), "")
        corrections = tuple(spec for spec in texts("correction") if spec not in texts("event"))
        return Needs(
            events, latencies, texts("clock"), TSC in texts("literal"), parameters, tuple(lacks), available,
            is_computable, None, problem, written, corrections,
        )  # fmt: skip

    def distinct(self, key: Key, coverages: list[Coverage]) -> Iterable[Coverage]:
        """Of those in which a formula reads the same inputs, only the first."""
        firsts: dict[object, Coverage] = {}
        with contextlib.suppress(ExpressionError):
            for coverage in coverages:
                firsts.setdefault(getattr(self._uncounted(coverage)[key], "inputs", ()), coverage)
        return firsts.values() or coverages[:1]

    def for_people(self, key: Key, text: str, *, in_units: bool = False) -> tuple[str, list[str]]:
        """A metric's formula or threshold as it applies to system-wide counting here, and the metrics that it names."""

        def in_unit(name: str, number: float) -> str | None:
            if not (other := self._metric_named(name, key)):
                return None
            scale, unit = split_scale_unit(self.entries[other].scale_unit)
            return f"{number * scale:.12g}{'' if unit in ('', '%') else ' '}{unit}"

        meaning, known = partial(self._meaning, key), self._uncounted(SYSTEM_WIDE)
        try:
            node = applying(parse_expression(text), lambda test: function_of(test, meaning)(known))
        except ExpressionError:
            return text, []
        named = [name for name in names_in(node) if self._metric_named(name, key) not in (None, key)]
        return readable(node, in_unit if in_units else None), named

    def threshold(self, key: Key) -> Function | None:
        entry, meaning = self.entries[key], partial(self._meaning, key)
        try:
            return function_of(parse_expression(entry.threshold), meaning) if entry.threshold else None
        except ExpressionError as error:
            self.hardware.warn(f"{entry.file}: the MetricThreshold of {entry.name} cannot be used: {error}")
            return None

    def events_of(self, spec: str) -> tuple[Event, ...]:
        """On every PMU that has it, without a leader that the encoder added. Empty where it is refused."""
        found = self._encode(spec)
        return () if isinstance(found, str) else found

    def why_missing(self, spec: str) -> str | None:
        found = self._encode(spec)
        if isinstance(found, str):
            return found
        return "all of its PMU's CPUs are offline" if all(event.cpus == () for event in found) else None

    def mean_latency(self, spec: str) -> float | None:
        written, events = _LATENCY.fullmatch(spec), self.events_of(spec)
        if not written or not events or not events[0].pmu:
            return None
        latency = facts_of(self._encoder.index, events[0].pmu, written["name"].lower()).latency
        return latency.mean if latency else None

    def varying(self, name: str, coverage: Coverage, place: tuple[int, ...] | None = None) -> float | None:
        """A literal that depends on the way of counting, or on the CPUs of the place."""
        told: bool | None = getattr(coverage, name) if name in Coverage._fields else None
        if told is None and name in (*SIZES, *Coverage._fields):
            return self.literal(name, "", place)
        return told

    def _count_keys(self, spec: str, variant: Variant) -> tuple[CountKey, ...]:
        """What must have been counted for one event of a formula: its part on each PMU that has a CPU online."""
        online = (event for event in self.events_of(with_parameter(spec, variant.parameter)) if event.cpus != ())
        return tuple(count_key(_filtered(event, variant.filters)) for event in online)

    def _literal(self, name: str, owner: str = "", place: tuple[int, ...] | None = None) -> float | None:
        return literal_value(self.hardware, name, self.hardware.pmus.get(owner), place)

    def _formula(self, key: Key) -> Function:
        """It looks up each Input, and each other metric by its Key."""
        return function_of(parse_expression(self.entries[key].expr or "NaN"), partial(self._meaning, key))

    def _meaning(self, key: Key, leaf: Node) -> float | Input | Key:
        if leaf.kind == "literal":
            return self._literal_meaning(leaf.text, key)
        if leaf.kind == "name":
            return self._metric_named(leaf.text, key) or self._input_named(leaf.text, key)
        argument = leaf.children[0].text
        if leaf.text == "strcmp_cpuid_str":
            return self._is_cpu(argument, key[1])
        if tool_name(argument):
            return 1
        spec = self._on_own_pmu(argument, key[1])
        if leaf.text == "has_event":
            specs = (with_parameter(spec, number) for number in self._parameters(key, spec))
            return not any(self._why_lacking(one, key) for one in specs)
        if leaf.children[0].kind == "number" or self._metric_named(argument, key):
            return 1
        return Input("aggr_nr" if leaf.text == "aggr_nr" else "source_count", spec)

    def _literal_meaning(self, name: str, key: Key) -> float | Input:
        varies = name in (*SIZES, *Coverage._fields, TSC)  # with the place, the coverage or the options
        number = None if varies else self.literal(name, key[1])
        return Input("literal", name) if number is None else number

    def _before_counting(self, coverage: Coverage, wanted: Input) -> float | None:
        return self.varying(wanted.text, coverage) if wanted.kind == "literal" else None

    def _metric_named(self, name: str, key: Key) -> Key | None:
        for owner in (key[1], ANY_CORE, *(pmu.name for pmu in self.hardware.core_pmus[:1] if self._is_uncore(key[1]))):
            other = name.lower(), owner
            # A metric may have the name of the event that it scales.
            if other in self.entries and (other != key or self.why_missing(name)):
                return other
        return None

    def _input_named(self, name: str, key: Key) -> float | Input:
        if tool := tool_name(name):
            return Input("clock", tool) if tool in generic.TIME_EVENTS else self._literal_meaning(tool, key)
        is_of_core_type = len(self.hardware.core_pmus) > 1 and not self._is_uncore(key[1])
        if name == "task-clock" and is_standard(key) and is_of_core_type:
            return Input("event", f"task-clock/cpu={key[1]}/")  # the time on this core type alone
        spec = self._on_own_pmu(name, key[1])
        if key[0].endswith(_CORRECTED) and _CORRECTIONS.search(name):
            return Input("correction", spec)
        twin = re.sub(r"(?i)\btopdown\.slots\b", r"\g<0>_p", spec)  # a guest may have it only on the general counters
        if twin != spec and not self.why_missing(spec) and support_of(self.events_of(spec)).status == UNSUPPORTED:
            spec = twin
        return Input("latency" if is_latency(spec) else "event", spec)

    def _encoded(self, spec: str) -> tuple[Event, ...] | str:
        try:
            return tuple(event._replace(group=None) for event in self._encoder.encode(spec) if not event.implied)
        except SpecError as error:
            return error.cause

    def _why_lacking(self, spec: str, key: Key) -> str | None:
        """A vendor's metric needs only that its events encode, as in perf. A std one needs that they count."""
        missing = self.why_missing(spec)
        if missing or not is_standard(key):
            return missing
        support = support_of(self.events_of(spec))
        return support.reason if support.status == UNSUPPORTED else None

    def _excuse(self, key: Key) -> str:
        """The table's own reason for when the metric is unavailable."""
        if is_standard(key) and not self.hardware.core_pmus and not key[0].startswith(_STANDARD_UNCORE):
            return NO_CORE_PMU
        return self.entries[key].unavailable

    def _mixed_core_types(self, specs: tuple[str, ...]) -> list[str]:
        """Where one PMU spans several core types, an event that only some have counts on fewer CPUs."""
        covered: dict[str, dict[frozenset[int], str]] = {}
        for spec in specs:
            events = self.events_of(spec)
            for pmu in {event.pmu for event in events if event.pmu and len(self.hardware.core_types(event.pmu)) > 1}:
                cpus = frozenset(cpu for event in events if event.pmu is pmu for cpu in event.cpus or ())
                covered.setdefault(pmu.name, {}).setdefault(cpus, spec)
        mixed = (list(own.values()) for own in covered.values() if len(own) > 1)
        return [f"{first} and {second} count on different core types" for first, second, *_ in mixed]

    def _parameters(self, key: Key, *specs: str) -> tuple[int | None, ...]:
        if any("=?" in spec for spec in specs):
            return tuple(range(runtime_parameter_count(self.hardware, self.entries[key].per_core)))
        return (None,)

    def _is_uncore(self, owner: str) -> bool:
        pmu = self.hardware.pmus.get(owner)
        return pmu.kind != "core" if pmu else not owner.startswith("cpu_")

    def _on_own_pmu(self, spec: str, owner: str) -> str:
        """A core event in the metric of one core type is that type's."""
        if self._is_uncore(owner) or [pmu.name for pmu in self.hardware.core_pmus] == [owner]:
            return spec
        if "/" in spec:
            name, terms, modifiers = [*spec.split("/"), ""][:3]
        else:
            name, terms, modifiers = spec.partition(":")[0], "", spec.partition(":")[2]
        found = self._encoder.index.find(name.lower())
        if not (any(pmu.kind == "core" for pmu, _ in found) if found else re.fullmatch(RAW_CODE, name)):
            return spec
        return f"{owner}/{name}{',' if terms else ''}{terms}/{modifiers}"

    def _is_cpu(self, pattern: str, owner: str) -> float | Input:
        pmu = self.hardware.pmus.get(owner)
        cpuid = self.hardware.cpuid_of(pmu) if pmu else self.hardware.cpuid
        if not cpuid:
            return Input("literal", "cpuid")
        ids = filter(None, (cpuid, corrected_cpuid(cpuid)))
        try:
            return any(cpuid_matches(pattern, one, self.hardware.arch_family) for one in ids)
        except PatternError as error:
            raise ExpressionError(f"strcmp_cpuid_str({pattern}): {error}") from None


def _filtered(event: Event, filters: tuple[str, ...]) -> Event:
    if not filters or (event.pmu and event.pmu.kind != "core" and event.pmu.name != "software"):
        return event
    return event._replace(attr=event.attr._replace(**dict.fromkeys(filters, True)))  # type: ignore[arg-type]


class Evaluation(dict[Input | Key, float]):
    """The values of inputs and metrics, each worked out on first use. That of a metric may raise ExpressionError.

    `source` gives an input's number, or anything else where that is not known.
    """

    def __init__(self, formulas: Formulas, source: Callable[[Input], float | str | None]) -> None:
        self._formulas, self._source = formulas, source
        self._pending: list[Key] = []

    def __missing__(self, wanted: Input | Key) -> float:
        if isinstance(wanted, Input):
            number = self._source(wanted)
            return self.setdefault(wanted, float(number) if isinstance(number, int | float) else Unknown(wanted))
        if wanted in self._pending:
            raise ExpressionError("it depends on itself: " + " > ".join(name for name, _ in (*self._pending, wanted)))
        self._pending.append(wanted)
        try:
            return self.setdefault(wanted, self._formulas.function(wanted)(self))
        except RecursionError:
            raise ExpressionError(f"nested deeper than the limit of {limits.NESTING}") from None
        finally:
            self._pending.pop()
