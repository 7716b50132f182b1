"""A machine's PMU facts as perf.data features and records, and as a whole perf.data with no samples.

What is left out gets a machine warning.
"""

import io
import os
import re
from collections.abc import Mapping
from typing import Any

from pmuscan.abi.attr import DUMMY, SAMPLE_TID, SOFTWARE, Attr
from pmuscan.abi.cpuids import MIDR_RELEASE, arch_family
from pmuscan.abi.cpulist import format_cpus
from pmuscan.fileio.atomic import atomic_file
from pmuscan.perfdata import layout
from pmuscan.perfdata.header import header_document, read_header
from pmuscan.perfdata.layout import SECTION_BYTES, ByteOrder, Feature, pack, pack_string
from pmuscan.perfdata.spe import MOST_CPUS, SpeCpu, pack_spe_record, parse_midr
from pmuscan.sysfs.hardware import Hardware, Scanned

_BIG_ENDIAN_32 = ("ppc", "s390", "sparc")


def machine_bytes(machine: Scanned) -> bytes:
    """What `meta write` writes: file mode, in the machine's byte order. The same machine gives the same bytes."""
    order = machine.hardware.byte_order
    sections = dict(sorted((blank_hostname(order) | feature_bytes(machine)).items()))
    # perf needs an event, and every version reads the smallest attr. Without these flags, perf report warns of missing
    # kernel maps, and perf script fails on the SPE record.
    dummy = Attr(SOFTWARE, DUMMY, sample_type=SAMPLE_TID, exclude_kernel=True, sample_id_all=True, byte_order=order)
    attrs = bytes(dummy) + pack(order, "QQ", layout.FILE_HEADER_BYTES, 0)
    # perf ignores the features of a file that has no record.
    data = (spe_record(machine) or b"") + layout.pack_record(order, layout.FINISHED_ROUND)
    data_offset = layout.FILE_HEADER_BYTES + len(attrs)
    parts = [
        layout.MAGIC if order == "little" else layout.MAGIC[::-1],
        pack(order, "QQ", layout.FILE_HEADER_BYTES, len(attrs)),
        pack(order, "QQ", layout.FILE_HEADER_BYTES, len(attrs)),
        pack(order, "QQ16x", data_offset, len(data)),
        layout.pack_bitmap(order, 4 if machine.hardware.arch in _BIG_ENDIAN_32 else 8, sections),
        attrs,
        data,
    ]
    offset = data_offset + len(data) + SECTION_BYTES * len(sections)
    for section in sections.values():
        parts.append(pack(order, "QQ", offset, len(section)))
        offset += len(section)
    return b"".join([*parts, *sections.values()])


def machine_document(machine: Scanned) -> dict[str, Any]:
    """What `meta show --json` prints for the file that `meta write` writes."""
    return header_document(read_header(io.BytesIO(machine_bytes(machine))))


def write_machine(machine: Scanned, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """The file appears whole or not at all."""
    data = machine_bytes(machine)
    with atomic_file(os.fspath(path), overwrite=overwrite) as output:
        output.write(data)


def blank_hostname(order: ByteOrder) -> dict[Feature, bytes]:
    """A perf of the other byte order finds the bitmap's word size by this bit, and without it drops every feature."""
    return {Feature.HOSTNAME: layout.pack_string(order, "")}


def feature_bytes(machine: Scanned, byte_order: ByteOrder | None = None) -> dict[Feature, bytes]:
    """The section of each feature that this machine has, in the order of their bits."""
    hardware = machine.hardware
    order = byte_order or hardware.byte_order
    caps = {pmu.name: pmu.caps for pmu in hardware.pmus.values() if pmu.caps}
    # Unlike perf 7.3, which also files one core PMU's caps under `cpu` on a machine that has no such PMU.
    cpu_caps = caps.pop("cpu", None)
    types = [(pmu.type, pmu.name) for pmu in hardware.pmus.values() if pmu.type is not None]
    # Unreadable CPUs, already warned of, are not the same as none.
    cores = {pmu.name: format_cpus(pmu.cpus) for pmu in hardware.core_pmus if pmu.cpus is not None}
    online, present, cpuid = hardware.online_cpus, hardware.cpus.present or (), header_cpuid(hardware)
    sections = {
        Feature.ARCH: pack_string(order, hardware.arch) if hardware.arch else None,
        # perf sizes its per-CPU arrays by "available", so that is the highest number plus one, not a count.
        Feature.NRCPUS: pack(order, "II", max(online + present) + 1, len(online)) if online else None,
        Feature.CPUID: pack_string(order, cpuid) if cpuid else None,
        Feature.PMU_MAPPINGS: _list(order, [pack(order, "I", kind) + pack_string(order, name) for kind, name in types]),
        Feature.CPU_PMU_CAPS: _string_pairs(order, cpu_caps) if cpu_caps else None,
        Feature.HYBRID_TOPOLOGY: _string_pairs(order, cores) if len(hardware.core_pmus) > 1 else None,
        Feature.PMU_CAPS: _list(order, [_string_pairs(order, caps[name]) + pack_string(order, name) for name in caps]),
    }
    for feature, what in (Feature.ARCH, "it"), (Feature.NRCPUS, "its online CPUs"), (Feature.CPUID, "it"):
        if not sections[feature]:
            hardware.warn(f"{feature.name} is left out: the machine's files do not tell {what}")
    return {feature: section for feature, section in sections.items() if section}


def spe_record(machine: Scanned, byte_order: ByteOrder | None = None) -> bytes | None:
    """The whole AUXTRACE_INFO record, version 2. None without SPE, or with a warning if it cannot be made."""
    hardware = machine.hardware
    types = {pmu: pmu.type for pmu in hardware.pmus.values() if pmu.is_spe and pmu.type is not None}
    if not types:
        return None
    cpus = hardware.online_cpus
    if not cpus:
        cpus = tuple(sorted({cpu for pmu in (*hardware.core_pmus, *types) for cpu in pmu.cpus or ()}))
        hardware.warn("the online CPUs are not known, so the SPE record has only the CPUs that the PMUs name")
    if not 0 < len(cpus) <= MOST_CPUS:
        hardware.warn(f"the SPE record is left out: it holds 1 to {MOST_CPUS} CPUs, and the machine has {len(cpus)}")
        return None
    # Unlike perf, which binds the CPUs of one SPE PMU and marks all others as having none.
    bindings: dict[int, tuple[int | None, int, int]] = {}
    for pmu, pmu_type in types.items():
        # 0, as perf has it, where the kernel is older than a cap.
        binding = pmu_type, pmu.number_cap("min_interval") or 0, pmu.number_cap("event_filter") or 0
        if pmu.cpus is None:
            hardware.warn(f"{pmu.name} names no CPUs, so the SPE record binds none to it")
        if shared := [cpu for cpu in pmu.cpus or () if bindings.setdefault(cpu, binding) != binding]:
            hardware.warn(f"{pmu.name} shares CPUs {format_cpus(shared)} with an earlier SPE PMU, which keeps them")
    override = parse_midr(hardware.cpus.override or "")
    entries = [SpeCpu(cpu, override or hardware.cpus.midr(cpu) or 0, *bindings.get(cpu, (None, 0, 0))) for cpu in cpus]
    if unknown := [entry.cpu for entry in entries if not entry.midr]:
        hardware.warn(f"CPUs {format_cpus(unknown)} show no MIDR, so the SPE record has 0 for them")
    bound = [entry.pmu_type for entry in entries if entry.pmu_type is not None]
    first_type = next((number for number in types.values() if number in bound), next(iter(types.values())))
    return pack_spe_record(byte_order or hardware.byte_order, first_type, entries)


def _string_pairs(order: ByteOrder, pairs: Mapping[str, str]) -> bytes:
    return _list(order, [pack_string(order, name) + pack_string(order, text) for name, text in pairs.items()])


def _list(order: ByteOrder, items: list[bytes]) -> bytes:
    return pack(order, "I", len(items)) + b"".join(items) if items else b""


_MODEL_FIELDS = 3  # an x86 id may lack its stepping, and an s390 id its counter facility


def header_cpuid(hardware: Hardware) -> str | None:
    """The CPU id as a perf.data spells it, which on x86 and POWER is not as the mapfiles do."""
    family = arch_family(hardware.arch)
    if family == "powerpc" and not hardware.cpus.override:
        # The real PVR, even in a partition whose mapfile id is that of compat mode.
        pvr = re.search(r"pvr ([0-9a-f]{4}) ([0-9a-f]{4})", hardware.cpus.info.get("revision", ""))
        if pvr:
            return _respell(f"0x{pvr[1]}{pvr[2]}", family)
    return hardware.cpuid and _respell(hardware.cpuid, family)


def is_same_cpu(recorded: str, hardware: Hardware) -> bool:
    family, own = arch_family(hardware.arch), header_cpuid(hardware)
    if own is None:
        return False
    if family == "arm64" and (midr := parse_midr(recorded)) is not None and (own_midr := parse_midr(own)) is not None:
        # Older perfs clear the variant and the revision.
        return midr in (own_midr, own_midr & ~MIDR_RELEASE)
    theirs, ours = _respell(recorded, family).split(","), own.split(",")
    shared = max(min(len(theirs), len(ours)), _MODEL_FIELDS)
    return theirs[:shared] == ours[:shared]


def _respell(cpuid: str, family: str | None) -> str:
    x86 = re.fullmatch(r"([^-,]+)-([0-9]{1,9})-([0-9A-Fa-f]{1,8})(?:-([0-9A-Fa-f]{1,8}))?", cpuid)
    if x86 and family == "x86":
        return ",".join([x86[1], x86[2], *(str(int(part, 16)) for part in x86.groups()[2:] if part)])
    if family == "powerpc" and re.fullmatch(r"0x[0-9a-fA-F]{8}", cpuid):
        version, revision = divmod(int(cpuid, 16), 1 << 16)
        return f"{version},{revision}"
    return cpuid
