"""The type of the document of `meta show`, which pmuscan.perfdata makes."""

from __future__ import annotations

from typing import Annotated, Literal, TypedDict

from pmuscan.views import CpuList, Hex, Note, Wide


class _EverySpeCpu(TypedDict):
    cpu: int
    midr: Hex
    pmu_type: Annotated[Wide, Note("-1 where no SPE PMU is bound to the CPU.")]
    min_interval: Wide


class SpeCpu(_EverySpeCpu, total=False):
    name: str
    event_filter: Hex


class Spe(TypedDict):
    version: int
    pmu_type: Wide
    cpus: list[SpeCpu]


class _EveryRecording(TypedDict):
    mode: str
    byte_order: Literal["little", "big"]
    features: list[int]
    events: list[str]
    warnings: list[str]


class Metadata(_EveryRecording, total=False):
    """A fact that the machine's files do not give has no key."""

    arch: str
    cpuid: str
    nr_cpus_online: int
    nr_cpus_available: int
    pmu_mappings: dict[str, Wide]
    pmu_caps: dict[str, dict[str, str]]
    hybrid_topology: dict[str, CpuList]
    arm_spe: Spe
