"""The files in which a kernel tells of its CPUs, made from a description."""

import re
from collections.abc import Collection, Iterable, Sequence

from pmuscan.abi.cpuids import arch_family, arch_of_cpuid, format_midr
from pmuscan.abi.cpulist import format_cpus, parse_cpus
from pmuscan.fileio.located import DocValue
from pmuscan.roots.capture import Contents
from pmuscan.roots.paths import BYTE_ORDER, CPUS, DEVICES, MIDR, NODES, SYSCTL

_X86_VENDORS = {vendor.lower(): vendor for vendor in ("GenuineIntel", "AuthenticAMD", "HygonGenuine")}
_S390_FILES = ("proc/sysinfo", "proc/service_levels")


def text_of(contents: Contents, path: str) -> str:
    return contents.get(path, b"").decode(errors="replace")


def cpus_in(contents: Contents, path: str) -> tuple[int, ...]:
    try:
        return parse_cpus(text_of(contents, path))
    except ValueError:
        return ()


def present_cpus(contents: Contents) -> tuple[int, ...]:
    return cpus_in(contents, f"{CPUS}/present") or cpus_in(contents, f"{CPUS}/online")


def set_arch(contents: Contents, arch: str) -> None:
    if arch != text_of(contents, f"{SYSCTL}/arch"):
        contents.pop(BYTE_ORDER, None)
    contents[f"{SYSCTL}/arch"] = arch.encode(errors="replace")


def drop(contents: Contents, folder: str, names: Iterable[str]) -> None:
    """Removes these children of a folder, with all below them."""
    doomed, start = set(names), folder + "/"
    for path in [
        path for path in contents if path.startswith(start) and path[len(start) :].partition("/")[0] in doomed
    ]:
        del contents[path]


def set_cpuid(contents: Contents, cpuid: str, cpus: Sequence[int] | None = None) -> None:
    """Writes what makes a scan find this id. Raises ValueError for an id of no known shape."""
    guessed = arch_of_cpuid(cpuid)
    if guessed is None:
        raise ValueError(f"'{cpuid[:60]}' is no CPU id; expected one such as GenuineIntel-6-8F-8 or 0x410fd490")
    family = arch_family(guessed)
    if arch_family(text_of(contents, f"{SYSCTL}/arch")) != family:
        is_arm32 = family == "arm64" and "CPU architecture: 7" in text_of(contents, "proc/cpuinfo")
        set_arch(contents, "armv7l" if is_arm32 else guessed)
    if family == "arm64":
        contents.pop("proc/cpuinfo", None)
        for cpu in cpus or cpus_in(contents, f"{CPUS}/online") or (0,):
            contents[MIDR.format(cpu)] = format_midr(int(cpuid, 16)).encode()
        return
    if cpus is not None:
        raise ValueError("only Arm has an id for each CPU")
    fields = {"processor": "0"}
    if family == "x86":
        vendor, number, model, *stepping = cpuid.split("-")
        fields |= {"vendor_id": _X86_VENDORS.get(vendor.lower(), vendor)}
        fields |= {"cpu family": number, "model": str(int(model, 16))}
        fields |= {
            "stepping": str(int(stepping[0], 16)) if stepping else "unknown",
            "flags": " ".join(_flags(contents)),
        }
    elif family == "powerpc":
        fields["revision"] = f"(pvr {cpuid[2:6].lower()} {cpuid[6:].lower()})"
    elif family == "riscv":
        fields |= zip(("mvendorid", "marchid", "mimpid"), cpuid.split("-"), strict=True)
    elif family == "loongarch":
        fields |= {"Model Name": cpuid, "ISA": guessed}
    else:
        fields = {"vendor_id": "IBM/S390"}
        _set_s390(contents, cpuid)
    contents["proc/cpuinfo"] = "\n".join(f"{key}\t: {value}" for key, value in fields.items()).encode()


def _set_s390(contents: Contents, cpuid: str) -> None:
    found = re.fullmatch(r"IBM,(\w+),(\w+(?:,\w+)?)(?:,(\d+\.\d+),(\w+))?", cpuid, re.ASCII)
    if not found:
        raise ValueError(f"expected an id such as IBM,3931,704,A01,3.7,002f, not '{cpuid[:60]}'")
    sysinfo = f"Manufacturer: IBM\nType: {found[1]}\nModel: {found[2].replace(',', ' ')}"
    levels = f"CPU-MF: Counter facility: version={found[3]} authorization={found[4]}" if found[3] else ""
    contents.update(zip(_S390_FILES, (sysinfo.encode(), levels.encode()), strict=True))


def _flags(contents: Contents) -> list[str]:
    found = re.search(r"^flags\s*:(.*)", text_of(contents, "proc/cpuinfo"), re.MULTILINE)
    return found[1].split() if found else ["lm"]


def set_hypervisor(contents: Contents, present: bool) -> None:
    contents.pop("sys/hypervisor/type", None)
    if arch_family(text_of(contents, f"{SYSCTL}/arch")) == "x86":
        flags = [flag for flag in _flags(contents) if flag != "hypervisor"] + (["hypervisor"] if present else [])
        lines = [line for line in text_of(contents, "proc/cpuinfo").splitlines() if not line.startswith("flags")]
        contents["proc/cpuinfo"] = "\n".join([*lines, f"flags\t: {' '.join(flags)}"]).encode()
    elif present:
        contents["sys/hypervisor/type"] = b"unknown"


def set_topology(contents: Contents, cpus: Sequence[int], packages: int, threads: int) -> None:
    """All CPUs online. A core's threads are neighbours, and so are a package's cores."""
    if len(cpus) % (packages * threads):
        raise ValueError(f"{len(cpus)} CPUs do not divide into {packages} packages of cores with {threads} threads")
    old = cpus_in(contents, f"{CPUS}/present")
    midrs = {cpu: contents[MIDR.format(cpu)] for cpu in old if MIDR.format(cpu) in contents}
    drop(contents, CPUS, ["offline", *(f"cpu{cpu}" for cpu in old)])
    files = dict.fromkeys(("online", "present", "possible"), format_cpus(cpus)) | {"smt/active": str(int(threads > 1))}
    size = len(cpus) // packages
    lists = [format_cpus(cpus[start : start + size]) for start in range(0, len(cpus), size)]
    only_midr = next(iter(midrs.values())) if len(set(midrs.values())) == 1 else None
    for position, cpu in enumerate(cpus):
        first = position - position % threads
        core, package = format_cpus(cpus[first : first + threads]), lists[position // size]
        topology = {"physical_package_id": str(position // size), "core_id": str(position % size // threads)}
        topology |= {"core_cpus_list": core, "thread_siblings_list": core}
        topology |= {"package_cpus_list": package, "core_siblings_list": package}
        files |= {f"cpu{cpu}/topology/{name}": text for name, text in topology.items()}
        if midr := midrs.get(cpu, only_midr):
            contents[MIDR.format(cpu)] = midr
    contents.update((f"{CPUS}/{name}", text.encode()) for name, text in files.items())


def take_offline(contents: Contents, offline: Sequence[int]) -> None:
    """As CPU hotplug does: the CPUs leave the masks, and an uncore PMU moves to another CPU of the package."""
    before, gone = cpus_in(contents, f"{CPUS}/online"), set(offline)
    present = present_cpus(contents)
    if unknown := gone.difference(present):
        raise ValueError(f"the machine has no CPUs {format_cpus(unknown)}")
    online = [cpu for cpu in before if cpu not in gone]
    if not online:
        raise ValueError("no CPU would stay online")
    package = {cpu: contents.get(f"{CPUS}/cpu{cpu}/topology/physical_package_id") for cpu in before}
    heirs = {package[cpu]: cpu for cpu in reversed(online)}
    is_arm = arch_family(text_of(contents, f"{SYSCTL}/arch")) == "arm64"
    for path in [path for path in contents if path.startswith(DEVICES) and path.endswith(("/cpus", "/cpumask"))]:
        if is_arm and (path.endswith("/cpus") or "/arm_spe_" in path):  # these list the supported CPUs
            continue
        mask = cpus_in(contents, path)
        kept = [cpu for cpu in mask if cpu not in gone]
        if path.endswith("/cpumask"):
            orphans = {package.get(cpu) for cpu in mask} - {package.get(cpu) for cpu in kept}
            kept += [heirs[orphan] for orphan in orphans if orphan in heirs]
        contents[path] = format_cpus(kept).encode()
    for path in [path for path in contents if path.startswith(NODES) and path.endswith("/cpulist")]:
        contents[path] = format_cpus(cpu for cpu in cpus_in(contents, path) if cpu not in gone).encode()
    drop(contents, CPUS, (f"cpu{cpu}" for cpu in gone))
    contents[f"{CPUS}/present"] = format_cpus(present).encode()
    contents[f"{CPUS}/online"] = format_cpus(online).encode()
    contents[f"{CPUS}/offline"] = format_cpus(set(present).difference(online)).encode()


def cpu_list(value: DocValue) -> tuple[int, ...]:
    """As the kernel writes it, 0-3,8, or as a list, [0-3, 8]."""
    return tuple(sorted({cpu for item in value.items() for cpu in item.parsed(parse_cpus)}))


def warn_of_thousands(cpus: DocValue) -> None:
    """0-1,023 is a valid list, of three CPUs."""
    if isinstance(cpus.raw, str) and re.search(r"(?<![0-9])[1-9][0-9]?,0[0-9]{2}(?![0-9])", cpus.raw):
        cpus.warn(f"'{cpus.raw[:40]}' is read as the CPUs {format_cpus(cpu_list(cpus))}; write a number without commas")


def warn_of_unknown_cpus(value: DocValue, named: Iterable[int], present: Collection[int], subject: str = "") -> None:
    """A machine that lists no CPUs may have any."""
    if present and (unknown := [cpu for cpu in named if cpu not in present]):
        value.warn(f"{subject}names CPUs {format_cpus(unknown)}, but the machine has only {format_cpus(present)}")
