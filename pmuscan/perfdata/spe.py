"""The AUXTRACE_INFO record of Arm SPE, as Linux's tools/perf/util/arm-spe.h lays it out."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pmuscan.perfdata import layout
from pmuscan.perfdata.inputs import Cursor
from pmuscan.perfdata.layout import ByteOrder
from pmuscan.perfdata.recording import Record

_AUXTRACE_ARM_SPE = 4
_TYPE_BYTES = 8  # the kind of trace, and padding
_CPU_MAGIC = 0x1010101010101010
_NO_PMU = (1 << 64) - 1
_VERSION_1_WORDS = 2
_HEADER_WORDS = 4  # version, header words, PMU type, CPUs
_CPU_WORDS = 3  # magic, CPU, number of parameters
_FIRST_PARAMETERS = 3  # MIDR, PMU type, minimum interval
_PARAMETERS = 4  # and the event filter

_WORDS_IN_A_RECORD = (layout.LARGEST_RECORD - layout.RECORD_HEADER_BYTES - _TYPE_BYTES) // 8
MOST_CPUS = (_WORDS_IN_A_RECORD - _HEADER_WORDS) // (_CPU_WORDS + _PARAMETERS)


class SpeCpu(NamedTuple):
    cpu: int
    midr: int
    pmu_type: int | None  # None where no SPE PMU is bound to the CPU
    min_interval: int
    event_filter: int | None  # None where the record is older than this field


class SpeInfo(NamedTuple):
    version: int
    pmu_type: int
    cpus: tuple[SpeCpu, ...]  # empty in version 1


def pack_spe_record(order: ByteOrder, pmu_type: int, cpus: Sequence[SpeCpu]) -> bytes:
    words = [2, _HEADER_WORDS, pmu_type, len(cpus)]
    for cpu in cpus:
        bound = _NO_PMU if cpu.pmu_type is None else cpu.pmu_type
        words += (_CPU_MAGIC, cpu.cpu, _PARAMETERS, cpu.midr, bound, cpu.min_interval, cpu.event_filter or 0)
    body = layout.pack(order, f"I4x{len(words)}Q", _AUXTRACE_ARM_SPE, *words)
    return layout.pack_record(order, layout.AUXTRACE_INFO, body)


def parse_spe_record(record: Record, order: ByteOrder) -> SpeInfo | None:
    """None where the record describes another kind of trace."""
    cursor = Cursor.over(record.path, "AUXTRACE_INFO", order, record.offset + layout.RECORD_HEADER_BYTES, record.body)
    if cursor.u32() != _AUXTRACE_ARM_SPE:
        return None
    cursor.skip(4)
    if cursor.left == 8 * _VERSION_1_WORDS:  # it has no version field
        return SpeInfo(1, cursor.u64(), ())
    version, header_words, pmu_type = cursor.u64(), cursor.u64(), cursor.u64()
    if version < 2:
        raise cursor.error(f"SPE version {version} has {_VERSION_1_WORDS} words, and this record has not", 24)
    if header_words < _HEADER_WORDS:
        raise cursor.error(f"an SPE header needs {_HEADER_WORDS} words, not {header_words}", 16)
    count = cursor.count("CPUs", 8 * (_CPU_WORDS + _FIRST_PARAMETERS), field_bytes=8)
    cursor.skip(8 * (header_words - _HEADER_WORDS))
    cpus: dict[int, SpeCpu] = {}
    for _ in range(count):
        start = cursor.offset
        cpu = _parse_cpu(cursor)
        if cpus.setdefault(cpu.cpu, cpu) != cpu:
            raise cursor.error(f"CPU {cpu.cpu} is described twice, in different ways", cursor.offset - start)
    return SpeInfo(version, pmu_type, tuple(cpus.values()))


def _parse_cpu(cursor: Cursor) -> SpeCpu:
    if (magic := cursor.u64()) != _CPU_MAGIC:
        raise cursor.error(f"a CPU's block starts with {magic:#x}, not {_CPU_MAGIC:#x}", 8)
    cpu = cursor.u64()
    parameters = cursor.count("parameters", 8, field_bytes=8)
    if parameters < _FIRST_PARAMETERS:
        raise cursor.error(f"CPU {cpu} needs {_FIRST_PARAMETERS} parameters, not {parameters}", 8)
    midr, pmu_type, min_interval = cursor.u64(), cursor.u64(), cursor.u64()
    event_filter = cursor.u64() if parameters >= _PARAMETERS else None
    cursor.skip(8 * max(parameters - _PARAMETERS, 0))
    return SpeCpu(cpu, midr, None if pmu_type == _NO_PMU else pmu_type, min_interval, event_filter)


def parse_midr(text: str) -> int | None:
    return int(text, 16) if re.fullmatch(r"0[xX][0-9a-fA-F]{8,16}", text) else None
