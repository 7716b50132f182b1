"""What a recording says of its machine, read without walking its samples."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pmuscan.abi.cpuids import arch_family
from pmuscan.hardware.arm import cpu_name
from pmuscan.perfdata import layout
from pmuscan.perfdata.inputs import Input
from pmuscan.perfdata.layout import ByteOrder, PerfDataError
from pmuscan.perfdata.recording import Mode, Record, Recording, open_recording
from pmuscan.perfdata.spe import SpeInfo, parse_spe_record
from pmuscan.sysfs.pmu import BranchCounters

# perf compresses only what comes from the kernel, so these never hide the SPE record.
_SAMPLE_DATA = (layout.SAMPLE, layout.AUXTRACE, layout.COMPRESSED, layout.COMPRESSED2)
_DESCRIPTIONS = (layout.HEADER_ATTR, layout.HEADER_FEATURE)
CAPS = ("branch_counter_nr", "branch_counter_width")
_FULL_SCAN = "--full-scan (full_scan=True) searches the whole recording"
_WORDS = ("midr", "event_filter", "ip", "time")  # in hex, as JSON's numbers cannot hold 64 bits


class Header(NamedTuple):
    """None is a fact that the recording lacks, or that damage has cost; `warnings` tells which."""

    path: str
    mode: Mode
    byte_order: ByteOrder
    features: tuple[int, ...]  # every feature bit, known or not
    events: tuple[str, ...]
    arch: str | None
    cpuid: str | None
    nr_cpus_online: int | None
    nr_cpus_available: int | None
    pmu_mappings: Mapping[str, int] | None
    pmu_caps: Mapping[str, Mapping[str, str]] | None
    hybrid_topology: Mapping[str, str] | None
    arm_spe: SpeInfo | None
    warnings: tuple[str, ...]

    def branch_counters(self, pmu: str) -> BranchCounters | None:
        """As Pmu.branch_counters on the recording machine; None where no such caps were recorded."""
        return recorded_layout((self.pmu_caps or {}).get(pmu, {}))


def recorded_layout(caps: Mapping[str, str]) -> BranchCounters | None:
    texts = [caps.get(name, "") for name in CAPS]
    if not all(text.isascii() and text.isdigit() and len(text) < 10 and int(text) for text in texts):
        return None
    return BranchCounters(*map(int, texts))


def header_document(header: Header) -> dict[str, Any]:
    """What `meta show --json` prints. A fact that the recording lacks has no key."""
    document = document_of(header._asdict() | {"path": None})
    if spe := header.arm_spe:
        cpus = [cpu._replace(pmu_type=-1) if cpu.pmu_type is None else cpu for cpu in spe.cpus]
        named = [document_of(cpu._asdict() | {"name": cpu_name(cpu.midr)}) for cpu in cpus]
        document["arm_spe"] = spe._asdict() | {"cpus": named}
    return document


def document_of(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are not None, in JSON's types."""
    return {
        key: hex(value) if key in _WORDS else list(value) if isinstance(value, tuple) else value
        for key, value in fields.items()
        if value is not None
    }


def read_header(source: Input, *, full_scan: bool = False) -> Header:
    """Reads a path, a directory or a binary stream. It stops at the first sample, unless `full_scan`."""
    problems: list[PerfDataError] = []
    with open_recording(source, problems.append) as recording:
        spe = _search_records(recording, full_scan)
    facts = recording.facts
    return Header(
        path=recording.path,
        mode=recording.mode,
        byte_order=recording.order,
        features=tuple(sorted(recording.feature_bits)),
        events=tuple(map(recording.event_name, range(len(recording.attrs)))),
        arch=facts.arch,
        cpuid=facts.cpuid,
        nr_cpus_online=facts.nr_cpus_online,
        nr_cpus_available=facts.nr_cpus_available,
        pmu_mappings=facts.pmu_mappings,
        pmu_caps=facts.pmu_caps,
        hybrid_topology=facts.hybrid_topology,
        arm_spe=spe,
        warnings=tuple(map(str, problems)),
    )


def _search_records(recording: Recording, full_scan: bool) -> SpeInfo | None:
    """Finds the SPE record. In pipe mode the same walk brings the events and features."""
    piped = recording.mode == "pipe"
    spe: SpeInfo | None = None
    stop: Record | None = None
    trace_described = has_trace = False
    others = 0
    for record in recording.records():
        others += record.kind not in _DESCRIPTIONS
        has_trace |= record.kind == layout.AUXTRACE
        if record.kind == layout.AUXTRACE_INFO and spe is None:
            trace_described = True
            try:
                spe = parse_spe_record(record, recording.order)
            except PerfDataError as problem:
                recording.warn(problem)
            if spe and not piped:
                return spe
        elif not full_scan:
            # A recording of context switches alone has no sample to stop at, however long it is.
            is_due = others == layout.MOST_RECORDS_SEARCHED and record.kind not in _DESCRIPTIONS
            if record.kind in _SAMPLE_DATA or (is_due and (spe is not None or not _has_spe_event(recording))):
                stop = record
                break
    if piped and "data" not in recording.lost:
        if stop and not recording.attrs:  # perf record --tail-synthesize
            recording.warn(stop.error(f"no event is described before this record; {_FULL_SCAN}"))
        elif not others:
            cause = "the stream ends among its header records, so some may be missing"
            recording.warn(PerfDataError(recording.path, cause, "data", recording.source.position))
    arm_trace = has_trace and arch_family(recording.facts.arch) == "arm64"
    if not trace_described and (arm_trace or _has_spe_event(recording)):
        if stop:
            recording.warn(stop.error(f"an SPE recording, but no SPE record precedes its first sample; {_FULL_SCAN}"))
        else:
            recording.warn(PerfDataError(recording.path, "an SPE recording, but it has no SPE record"))
    return spe


def _has_spe_event(recording: Recording) -> bool:
    names = [recording.facts.pmu_names.get(attr.type, "") for attr in recording.attrs] + recording.facts.event_names
    return any(name.startswith("arm_spe") for name in names)
