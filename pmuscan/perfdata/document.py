"""The JSON of `meta show` and `meta branches`."""

from __future__ import annotations

from typing import Any

from pmuscan.hardware.arm import cpu_name
from pmuscan.perfdata.branches import BranchSample
from pmuscan.perfdata.header import Header
from pmuscan.perfdata.spe import SpeCpu, SpeInfo


def header_document(header: Header) -> dict[str, Any]:
    """What `meta show --json` prints. A fact that the recording lacks has no key."""
    caps = header.pmu_caps
    return _present(
        mode=header.mode,
        byte_order=header.byte_order,
        features=list(header.features),
        events=list(header.events),
        arch=header.arch,
        cpuid=header.cpuid,
        nr_cpus_online=header.nr_cpus_online,
        nr_cpus_available=header.nr_cpus_available,
        pmu_mappings=None if header.pmu_mappings is None else dict(header.pmu_mappings),
        pmu_caps=None if caps is None else {pmu: dict(own) for pmu, own in caps.items()},
        hybrid_topology=None if header.hybrid_topology is None else dict(header.hybrid_topology),
        arm_spe=header.arm_spe and _spe(header.arm_spe),
        warnings=list(header.warnings),
    )


def sample_document(sample: BranchSample) -> dict[str, Any]:
    entries = [
        {
            "from": hex(entry.source),
            "to": hex(entry.target),
            "counters": {counter.event: counter.value for counter in entry.counters},
            "saturated": [counter.event for counter in entry.counters if counter.saturated],
        }
        for entry in sample.entries
    ]
    return _present(
        event=sample.event,
        ip=_hex(sample.ip),
        pid=sample.pid,
        tid=sample.tid,
        cpu=sample.cpu,
        time=_hex(sample.time),
        entries=entries,
    )


def _spe(spe: SpeInfo) -> dict[str, Any]:
    return {"version": spe.version, "pmu_type": spe.pmu_type, "cpus": [_spe_cpu(cpu) for cpu in spe.cpus]}


def _spe_cpu(cpu: SpeCpu) -> dict[str, Any]:
    return _present(
        cpu=cpu.cpu,
        midr=hex(cpu.midr),
        name=cpu_name(cpu.midr),
        pmu_type=-1 if cpu.pmu_type is None else cpu.pmu_type,
        min_interval=cpu.min_interval,
        event_filter=_hex(cpu.event_filter),
    )


def _hex(word: int | None) -> str | None:
    return None if word is None else hex(word)


def _present(**values: object) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
