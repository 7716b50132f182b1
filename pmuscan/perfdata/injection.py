"""Copies a recording and adds the header features that it lacks.

The feature table has to follow the data section. So all bytes up to there keep their offsets, on which the AUX index
depends; the table grows; what followed it moves along; and the new sections go at the end.
"""

import os
import stat
from typing import BinaryIO

from pmuscan.abi import BREAKPOINT
from pmuscan.abi.cpuids import arch_family, is_arm32
from pmuscan.errors import InputError
from pmuscan.fileio.atomic import atomic_file
from pmuscan.perfdata import layout
from pmuscan.perfdata.inputs import CHUNK_BYTES, Source
from pmuscan.perfdata.layout import SECTION_BYTES, Feature, PerfDataError, pack
from pmuscan.perfdata.recording import Recording, open_recording
from pmuscan.perfdata.sections import FileHeader, Section
from pmuscan.perfdata.writer import blank_hostname, feature_bytes, header_cpuid, is_same_cpu
from pmuscan.sysfs.hardware import Hardware, Scanned


def inject(
    machine: Scanned,
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    force_cpuid: bool = False,
) -> tuple[Feature, ...]:
    """Returns the features added. `force_cpuid` turns the refusal of another CPU's recording into a machine warning."""
    source, output = os.fspath(source), os.fspath(output)
    if os.path.isdir(source):
        raise PerfDataError(source, "is a directory; only a file-mode recording can take features")
    if os.path.exists(source) and os.path.exists(output) and os.path.samefile(source, output):
        raise InputError(output, "is the input, which is never changed; name another output")
    problems: list[PerfDataError] = []
    with open_recording(source, problems.append) as recording:
        header = _file_header(recording)
        for record in recording.records():  # the walk takes in any features that open the data section
            if record.kind != layout.HEADER_FEATURE:
                break
        _check_intact(recording, header, problems)
        _check_machine(machine.hardware, recording, force_cpuid)
        offered = feature_bytes(machine, header.order)
        added = {feature: section for feature, section in offered.items() if feature not in recording.feature_bits}
        if added and header.order == "big" and Feature.HOSTNAME not in header.feature_bits:
            added = blank_hostname("big") | added
        if Feature.PMU_MAPPINGS in added:
            _check_types(machine.hardware, recording)
        # A recording is private to its owner unless someone has opened it up.
        mode = stat.S_IMODE(os.stat(source).st_mode) & 0o666 | 0o600
        with atomic_file(output, overwrite=overwrite, mode=mode) as copy:
            _write_copy(recording, header, added, copy)
    return tuple(added)


def _file_header(recording: Recording) -> FileHeader:
    header, path = recording.file_header, recording.path
    if header is None:
        remedy = "`perf inject -i IN -o OUT` makes one of it"
        raise PerfDataError(path, f"is in pipe mode; only a file-mode recording can take features, and {remedy}")
    if recording.mode == "directory":
        raise PerfDataError(path, "is part of a directory recording; only a file-mode recording can take features")
    if header.size < layout.FILE_HEADER_BYTES:
        raise PerfDataError(path, "is older than header features, and has no room for them", "header", 8)
    return header


def _check_intact(recording: Recording, header: FileHeader, problems: list[PerfDataError]) -> None:
    path = recording.path
    parts = [("attrs", header.attrs), *(("sample ids", ids) for ids in recording.id_sections.values())]
    parts += [(layout.feature_name(bit), section) for bit, section in recording.feature_sections.items()]
    for name, section in parts:
        if section.overlaps(header.feature_table):
            problems.append(PerfDataError(path, "it overlaps the feature table", name, section.offset))
    if problems:
        first = problems[0]
        raise PerfDataError(path, f"{first.cause}; a damaged recording is not copied", first.section, first.offset)


def _check_machine(hardware: Hardware, recording: Recording, force_cpuid: bool) -> None:
    arch, cpuid = recording.facts.arch, recording.facts.cpuid
    kinds = {(arch_family(one), is_arm32(one)) for one in (arch, hardware.arch) if one}
    if len(kinds) > 1:
        difference = f"was recorded on {arch}, but this machine is {hardware.arch}"
    elif not cpuid:
        hardware.warn(f"{recording.path}: has no CPU id, so nothing confirms that this machine recorded it")
        return
    elif is_same_cpu(cpuid, hardware):
        return
    else:
        difference = f"was recorded on the CPU {cpuid}, but this machine's is {header_cpuid(hardware) or 'not known'}"
    if not force_cpuid:
        raise PerfDataError(recording.path, f"{difference}; --force-cpuid adds this machine's facts even so")
    hardware.warn(f"{recording.path}: {difference}, so the added facts may be wrong for it")


def _check_types(hardware: Hardware, recording: Recording) -> None:
    used = {attr.pmu_type or 0 for attr in recording.attrs} - {pmu.type for pmu in hardware.pmus.values()}
    if unknown := sorted(number for number in used if number > BREAKPOINT):
        cause = f"uses PMU type {unknown[0]}, which this machine lacks, so the added PMU_MAPPINGS may be wrong for it"
        hardware.warn(f"{recording.path}: {cause}")


def _write_copy(recording: Recording, header: FileHeader, added: dict[Feature, bytes], copy: BinaryIO) -> None:
    source, order, table = recording.source, header.order, header.feature_table
    growth = SECTION_BYTES * len(added)

    def moved(offset: int) -> int:
        return offset + growth if table.end <= offset <= source.size else offset

    places = {bit: Section(moved(part.offset), part.size) for bit, part in recording.feature_sections.items()}
    padding = -source.size % 8 if added else 0
    end = source.size + growth + padding
    for feature, section in added.items():
        places[feature] = Section(end, len(section))
        end += len(section)

    _copy_range(source, 0, table.offset, copy)
    copy.write(b"".join(pack(order, "QQ", *places[bit]) for bit in sorted(places)))
    _copy_range(source, table.end, source.size, copy)
    copy.write(bytes(padding) + b"".join(added.values()))

    copy.seek(layout.BITMAP_FIELD)
    copy.write(layout.pack_bitmap(order, header.bitmap_word_bytes, places))
    # `perf inject` puts the attrs and their ids after the features.
    pointers = {layout.ATTRS_FIELD: header.attrs, layout.EVENT_TYPES_FIELD: header.event_types}
    pointers |= {moved(field): ids for field, ids in recording.id_sections.items()}
    for field, part in pointers.items():
        copy.seek(field)
        copy.write(pack(order, "Q", moved(part.offset)))


def _copy_range(source: Source, start: int, end: int, copy: BinaryIO) -> None:
    source.seek(start)
    while source.position < end:
        chunk = source.read(min(end - source.position, CHUNK_BYTES))
        if not chunk:
            raise PerfDataError(source.name, f"shrank to {source.position} bytes while it was being copied")
        copy.write(chunk)
