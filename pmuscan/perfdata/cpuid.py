"""The CPU id as a perf.data spells it, which on x86 and POWER is not as the mapfiles do."""

from __future__ import annotations

import re

from pmuscan.abi.cpuids import arch_family
from pmuscan.sysfs.hardware import Hardware

_MIDR_RELEASE = 0xF0000F  # variant and revision
_MODEL_FIELDS = 3  # an x86 id may lack its stepping, and an s390 id its counter facility


def header_cpuid(hardware: Hardware) -> str | None:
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
        return midr in (own_midr, own_midr & ~_MIDR_RELEASE)
    theirs, ours = _respell(recorded, family).split(","), own.split(",")
    shared = max(min(len(theirs), len(ours)), _MODEL_FIELDS)
    return theirs[:shared] == ours[:shared]


def parse_midr(text: str) -> int | None:
    return int(text, 16) if re.fullmatch(r"0[xX][0-9a-fA-F]{8,16}", text) else None


def _respell(cpuid: str, family: str | None) -> str:
    x86 = re.fullmatch(r"([^-,]+)-([0-9]{1,9})-([0-9A-Fa-f]{1,8})(?:-([0-9A-Fa-f]{1,8}))?", cpuid)
    if x86 and family == "x86":
        return ",".join([x86[1], x86[2], *(str(int(part, 16)) for part in x86.groups()[2:] if part)])
    if family == "powerpc" and re.fullmatch(r"0x[0-9a-fA-F]{8}", cpuid):
        version, revision = divmod(int(cpuid, 16), 1 << 16)
        return f"{version},{revision}"
    return cpuid
