"""The JSON documents of the commands, which the service shares."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from pmuscan.abi.cpulist import format_cpus
from pmuscan.abi.terms import WORDS
from pmuscan.errors import SpecError
from pmuscan.light import TYPE_CHECKING, Any
from pmuscan.machine import Machine
from pmuscan.sysfs.pmu import Pmu

if TYPE_CHECKING:
    from pmuscan.explain import Explanation
    from pmuscan.metrics.bindings import Metric
    from pmuscan.resolve.listing import EventInfo
    from pmuscan.spec.event import Event
    from pmuscan.testing.differences import Change

Document = dict[str, Any]
FLAGS = (
    "pinned", "exclusive", "exclude_user", "exclude_kernel", "exclude_hv", "exclude_idle", "exclude_host",
    "exclude_guest",
)  # fmt: skip


def pmus_document(machine: Machine, pmus: Iterable[Pmu]) -> Document:
    return {
        "arch": machine.arch,
        "cpuid": machine.cpuid,
        "online_cpus": _cpus(machine.online_cpus),
        "present_cpus": _cpus(machine.cpus.present),
        "pmus": [_pmu_document(machine, pmu) for pmu in pmus],
    }


def _pmu_document(machine: Machine, pmu: Pmu) -> Document:
    return {
        "name": pmu.name,
        "type": pmu.type,
        "kind": pmu.kind,
        "cpus": _cpus(pmu.cpus),
        "cpuid": machine.cpuid_of(pmu) if pmu.kind == "core" else None,
        "alias": pmu.alias,
        "identifier": pmu.identifier,
        "caps": dict(pmu.caps),
        "branch_counters": pmu.branch_counters and pmu.branch_counters._asdict(),
        "formats": {name: field.text for name, field in pmu.formats.items()},
    }


def show_document(machine: Machine, pmu: Pmu) -> Document:
    events = [event._asdict() | {"parameters": list(event.parameters)} for event in pmu.events.values()]
    return _pmu_document(machine, pmu) | {"events": events}


def list_rows(infos: Iterable[EventInfo]) -> list[Document]:
    return list(each_list_row(infos))


def each_list_row(infos: Iterable[EventInfo]) -> Iterator[Document]:
    """As `perf list -j` has them: one row for a table's Unit, else one for each PMU."""
    for info in infos:
        name, pmus, terms, topic, brief, long, scale, unit, _, _, deprecated, source, qualified, table_unit = info
        for pmu in pmus if qualified or not table_unit else pmus[:1]:
            row = {"Unit": table_unit or pmu, "Topic": topic} if topic else {"Unit": table_unit or pmu}
            row["EventName"] = info.spec(pmu) if qualified else name
            if scale != 1 or unit:
                row["ScaleUnit"] = format_scale(scale) + unit
            row["EventType"] = "Tracepoint event" if source == "tracefs" else "Kernel PMU event"
            if deprecated:
                row["Deprecated"] = "1"
            if brief:
                row["BriefDescription"] = brief
            if long:
                row["PublicDescription"] = long
            if terms:
                row["Encoding"] = f"{table_unit or pmu}/{terms}/"
            yield row


def format_scale(scale: float) -> str:
    return repr(scale).removesuffix(".0")


def encode_document(machine: Machine, spec: str) -> Document:
    try:
        return {"spec": spec, "events": [_event_document(event) for event in machine.encode(spec)]}
    except SpecError as error:
        return refusal_document(error)


def refusal_document(error: SpecError) -> Document:
    return {"spec": error.spec, "error": str(error), "column": error.column, "suggestions": list(error.suggestions)}


def _event_document(event: Event) -> Document:
    attr = event.attr
    return {
        "name": event.name,
        "pmu": event.pmu and event.pmu.name,
        "cpus": _cpus(event.cpus),
        "type": attr.type,
        **{word: hex(value) for word, value in zip(WORDS, attr.words, strict=True)},
        "bp_type": attr.bp_type,
        "sample_period": attr.sample_period,
        "sample_freq": attr.sample_freq,
        "default_period": event.default_period,
        **{flag: getattr(attr, flag) for flag in FLAGS},
        "precise_ip": attr.precise_ip,
        "scale": event.scale,
        "unit": event.unit,
        "per_pkg": event.per_pkg,
        "snapshot": event.snapshot,
        "group": event.group,
        "implied": event.implied,
        "attr": bytes(attr).hex(),
        "warnings": list(event.warnings),
    }


def decode_document(machine: Machine, spec: str) -> Document:
    try:
        matches, readings = machine.decode(spec)
    except SpecError as error:
        return refusal_document(error) | {"matches": [], "readings": []}
    return {
        "spec": spec,
        "matches": [match._asdict() for match in matches],
        "readings": [
            reading._asdict() | {"unknown_bits": {word: hex(bits) for word, bits in reading.unknown_bits.items()}}
            for reading in readings
        ],
    }


def metric_document(metric: Metric) -> Document:
    return metric._asdict()


def explain_document(explanation: Explanation) -> Document:
    return explanation._asdict() | {
        "cpus": [cpu._asdict() for cpu in explanation.cpus],
        "candidates": [
            candidate._asdict() | {"tokens": [token._asdict() for token in candidate.tokens]}
            for candidate in explanation.candidates
        ],
        "outcomes": [
            {
                "pmus": outcome.pmus,
                "event": _event_document(outcome.event),
                "terms": outcome.terms,
                "fields": [field._asdict() | {"value": hex(field.value)} for field in outcome.fields],
            }
            for outcome in explanation.outcomes
        ],
        "metrics": [metric_document(metric) for metric in explanation.metrics],
        "elsewhere": [{"table": table, "cpuids": cpuids} for table, cpuids in explanation.elsewhere],
    }


def diff_document(changes: Iterable[Change]) -> list[Document]:
    return [change._asdict() for change in changes]


def _cpus(cpus: tuple[int, ...] | None) -> str | None:
    return None if cpus is None else format_cpus(cpus)
