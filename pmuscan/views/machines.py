"""The documents of `pmus` and `show`, and the service's list of a machine's CPUs."""

from collections.abc import Iterable
from typing import Annotated, TypedDict

from pmuscan.machine import Machine
from pmuscan.sysfs import pmu as sysfs
from pmuscan.views import CpuList, Document, Note, Wide, cpu_list, record_document


class PmuDocument(TypedDict):
    name: str
    type: Wide | None
    kind: sysfs.Kind
    cpus: CpuList | None
    cpuid: str | None
    alias: str | None
    identifier: str | None
    caps: dict[str, str]
    branch_counters: Annotated[Document, sysfs.BranchCounters] | None
    formats: dict[str, str]


class PmusDocument(TypedDict):
    arch: str | None
    cpuid: str | None
    online_cpus: CpuList | None
    present_cpus: CpuList | None
    pmus: list[PmuDocument]


class PmuInFullDocument(PmuDocument):
    events: list[Annotated[Document, sysfs.SysfsEvent, ("parameters", list[str])]]


def pmus_document(machine: Machine, pmus: Iterable[sysfs.Pmu]) -> PmusDocument:
    online, present = cpu_list(machine.online_cpus), cpu_list(machine.hardware.cpus.present)
    rows = [_pmu_document(machine, pmu) for pmu in pmus]
    return {"arch": machine.arch, "cpuid": machine.cpuid, "online_cpus": online, "present_cpus": present, "pmus": rows}


def show_document(machine: Machine, pmu: sysfs.Pmu) -> PmuInFullDocument:
    events = [record_document(event, parameters=event.parameters) for event in pmu.events.values()]
    return {**_pmu_document(machine, pmu), "events": events}


def _pmu_document(machine: Machine, pmu: sysfs.Pmu) -> PmuDocument:
    return {
        "name": pmu.name,
        "type": pmu.type,
        "kind": pmu.kind,
        "cpus": cpu_list(pmu.cpus),
        "cpuid": machine.cpuid_of(pmu) if pmu.kind == "core" else None,
        "alias": pmu.alias,
        "identifier": pmu.identifier,
        "caps": dict(pmu.caps),
        "branch_counters": pmu.branch_counters._asdict() if pmu.branch_counters else None,
        "formats": {name: field.text for name, field in pmu.formats.items()},
    }


class PresentCpu(TypedDict):
    cpu: int
    online: bool
    package: int | None
    thread_siblings: Annotated[str | None, Note("The CPUs that are threads of the same core.")]


def present_cpus_document(machine: Machine) -> list[PresentCpu]:
    topology = machine.hardware.topology

    def package(cpu: int) -> int | None:
        socket = topology.position(cpu)[0] or ""
        return int(socket) if socket.isdecimal() else None

    named = {cpu for pmu in machine.core_pmus for cpu in pmu.cpus or ()}
    online = named if machine.online_cpus is None else set(machine.online_cpus)
    return [
        {"cpu": cpu, "online": cpu in online, "package": package(cpu), "thread_siblings": topology.siblings(cpu)}
        for cpu in sorted({*(machine.hardware.cpus.present or ()), *online})
    ]
