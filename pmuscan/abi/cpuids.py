"""How architectures and CPU ids are spelt."""

import re

MIDR_RELEASE = 0xF0000F  # its variant and revision
# The start of `uname -m`, to the folder name in perf's tables.
_FAMILIES = (
    (("x86", "i386", "i486", "i586", "i686", "amd64"), "x86"),
    (("aarch64", "arm"), "arm64"),  # a 32-bit kernel shows the same MIDRs, and its cores have the same events
    (("ppc", "powerpc"), "powerpc"),
    (("s390",), "s390"),
    (("riscv",), "riscv"),
    (("loongarch",), "loongarch"),
)
_CPUID_SHAPES = (
    (r"Loongson-[!-~]+", "loongarch64"),
    (r"[A-Za-z]+-\d+-[0-9A-Fa-f]+(-[0-9A-Fa-f]+)?", "x86_64"),
    (r"0x00[0-9a-fA-F]{6}", "ppc64le"),
    (r"0x[0-9a-fA-F]{8,16}", "aarch64"),
    (r"IBM,.*", "s390x"),
    (r"0x[0-9a-fA-F]+-0x[0-9a-fA-F]+-0x[0-9a-fA-F]+", "riscv64"),
)


def arch_family(arch: str | None) -> str | None:
    return next((family for prefixes, family in _FAMILIES if arch and arch.startswith(prefixes)), arch)


def arch_of_cpuid(cpuid: str) -> str | None:
    return next((arch for shape, arch in _CPUID_SHAPES if re.fullmatch(shape, cpuid)), None)


def is_arm32(arch: str | None) -> bool:
    """Whether the kernel has 32 bits. armv8l is how a 64-bit kernel shows itself to a 32-bit program."""
    return arch is not None and arch.startswith("arm") and not arch.startswith(("arm64", "armv8"))


def is_big_endian(arch: str | None) -> bool:
    arch = arch or ""
    by_suffix = arch.endswith("b" if arch.startswith("arm") else "_be")
    return by_suffix or arch in ("ppc", "ppc64", "m68k") or arch.startswith(("s390", "sparc", "parisc"))


def format_midr(midr: int) -> str:
    return f"0x{midr:016x}"
