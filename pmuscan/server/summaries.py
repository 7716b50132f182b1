"""The documents that only the service has: its health, its machines and their CPUs."""

from __future__ import annotations

from typing import Annotated, Literal, TypedDict

from pmuscan import Machine
from pmuscan.views import CpuList, Note

Status = Literal["ok", "stale", "unusable"]


class Problem(TypedDict):
    machine: str | None
    error: str


class Health(TypedDict):
    status: Literal["ok", "degraded"]
    version: str
    machines: int
    problems: list[Problem]


class ScanFacts(TypedDict, total=False):
    revision: Annotated[str, Note("Changes whenever an answer may have.")]
    scanned: Annotated[str, Note(format="date-time")]
    live: bool
    arch: str | None
    cpuid: str | None
    online_cpus: CpuList | None
    present_cpus: CpuList | None
    pmu_count: int


class MachineSummary(ScanFacts):
    """A stale machine answers from its last good scan. An unusable one never had any, and lacks the optional keys."""

    name: str
    status: Status
    error: str | None
    warnings: list[str]


class Cpu(TypedDict):
    cpu: int
    online: bool
    package: int | None
    thread_siblings: Annotated[str | None, Note("The CPUs that are threads of the same core.")]


def cpus_document(machine: Machine) -> list[Cpu]:
    topology = machine.hardware.topology

    def package(cpu: int) -> int | None:
        text = topology.position(cpu)[0] or ""
        return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None

    named = {cpu for pmu in machine.core_pmus for cpu in pmu.cpus or ()}
    online = named if machine.online_cpus is None else set(machine.online_cpus)
    return [
        {
            "cpu": cpu,
            "online": cpu in online,
            "package": package(cpu),
            "thread_siblings": topology.siblings(cpu),
        }
        for cpu in sorted({*(machine.hardware.cpus.present or ()), *online})
    ]
