"""How architectures and CPU ids are spelt."""

from __future__ import annotations

import re

# The start of `uname -m`, to the folder name in perf's tables.
_FAMILIES = (
    (("x86", "i386", "i486", "i586", "i686", "amd64"), "x86"),
    (("aarch64", "arm64", "armv8"), "arm64"),
    (("ppc", "powerpc"), "powerpc"),
    (("s390",), "s390"),
    (("riscv",), "riscv"),
)
_CPUID_SHAPES = (
    (r"[A-Za-z]+-\d+-[0-9A-Fa-f]+(-[0-9A-Fa-f]+)?", "x86_64"),
    (r"0x00[0-9a-fA-F]{6}", "ppc64le"),
    (r"0x[0-9a-fA-F]{8,16}", "aarch64"),
    (r"IBM,.*", "s390x"),
    (r"0x[0-9a-fA-F]+-0x[0-9a-fA-F]+-0x[0-9a-fA-F]+", "riscv64"),
)


def arch_family(arch: str | None) -> str | None:
    if arch is None:
        return None
    return next((family for prefixes, family in _FAMILIES if arch.startswith(prefixes)), arch)


def arch_of_cpuid(cpuid: str) -> str | None:
    return next((arch for shape, arch in _CPUID_SHAPES if re.fullmatch(shape, cpuid)), None)


def is_big_endian(arch: str | None) -> bool:
    return arch is not None and (arch in ("ppc", "ppc64") or arch.startswith(("s390", "sparc")) or arch.endswith("_be"))


def format_midr(midr: int) -> str:
    return f"0x{midr:016x}"
