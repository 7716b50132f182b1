"""The JSON of `search` and `cpus`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, TypedDict

if TYPE_CHECKING:
    from pmuscan.resolve.cpunames import Cpu
    from pmuscan.search.candidates import Hit


class HitRow(TypedDict):
    kind: Literal["event", "metric"]
    name: str
    pmus: list[str]
    description: str


class CpuRow(TypedDict):
    name: str
    arch: str
    cpuid: str
    table: str


def search_document(hits: Iterable[Hit]) -> list[HitRow]:
    return [HitRow(kind=hit.kind, name=hit.name, pmus=list(hit.pmus), description=hit.description) for hit in hits]


def cpus_document(cpus: Iterable[Cpu]) -> list[CpuRow]:
    return [CpuRow(name=cpu.name, arch=cpu.arch, cpuid=cpu.cpuid, table=cpu.table) for cpu in cpus]
