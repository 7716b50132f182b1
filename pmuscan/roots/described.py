"""A machine described in YAML or a dict, as files. docs/machines.md has the keys."""

import re
from collections.abc import Callable, Mapping

from pmuscan import limits
from pmuscan.abi.cpuids import arch_family
from pmuscan.abi.cpulist import format_cpus, parse_cpus
from pmuscan.abi.pmunames import folded
from pmuscan.abi.terms import parse_number
from pmuscan.fileio.located import DocValue
from pmuscan.roots import cpufiles
from pmuscan.roots.capture import Contents
from pmuscan.roots.cpufiles import cpu_list, warn_of_thousands, warn_of_unknown_cpus
from pmuscan.roots.paths import CPUS, DEVICES, FIXED_TYPES, MIDR, SYSCTL, TRACEFS, path_problem
from pmuscan.roots.pmufiles import apply_pmus, warn_if_blank, warn_unless_number
from pmuscan.wording import did_you_mean, near_names, one_typo_away

FORMAT = 1
KEYS = (
    "version", "description", "extends", "arch", "cpuid", "cpus", "packages", "threads", "offline", "hypervisor",
    "sysctl", "pmus", "tracepoints", "files",
)  # fmt: skip
_SYSCTLS = ("perf_event_paranoid", "perf_event_mlock_kb", "perf_user_access", "nmi_watchdog", "osrelease")
_ARCH_NAMES = {"arm64": "aarch64", "amd64": "x86_64", "x86-64": "x86_64"}
_ARCHES = ("x86_64", "i686", "aarch64", "armv7l", "ppc64le", "s390x", "riscv64", "loongarch64")


def describe(document: DocValue, load_base: Callable[[DocValue], Contents]) -> Contents:
    document.check_version(FORMAT)
    fields = document.fields(KEYS)
    if "extends" in fields:
        contents = load_base(fields["extends"])
    elif fields.keys() & {"pmus", "cpuid", "cpus", "arch"}:
        contents = {f"{DEVICES}/{name}/type": str(number).encode() for name, number in FIXED_TYPES.items()}
        contents[f"{SYSCTL}/perf_event_paranoid"] = b"2"
    else:
        document.refuse("describes no machine: expected `extends`, or `cpuid`, `cpus` and `pmus`")
    contents[DEVICES + "/"] = b""
    _topology(contents, fields)
    _identity(contents, fields)
    apply_pmus(contents, fields.get("pmus"))
    if "cpus" in fields and "extends" in fields:
        _warn_of_stale_masks(contents, fields["cpus"])
    if "offline" in fields:
        with fields["offline"].blamed():
            cpufiles.take_offline(contents, cpu_list(fields["offline"]))
    for cpus in (fields[key] for key in ("cpus", "offline") if key in fields):
        warn_of_thousands(cpus)
    _set_files(contents, fields)
    return contents


def _set_files(contents: Contents, fields: dict[str, DocValue]) -> None:
    given: dict[str, DocValue] = {}
    for key, path_of in (("sysctl", _sysctl_path), ("tracepoints", _tracepoint_path), ("files", str)):
        for name, value in fields[key].entries() if key in fields else ():
            with value.blamed():
                _set_file(contents, path := path_of(name), value)
            if (first := given.setdefault(path, value)) is not value:
                value.warn(f"replaces {first.key}, which is the same file")
            if value.raw is not None and path.startswith(SYSCTL + "/"):
                _warn_of_sysctl(path.rpartition("/")[2], value)
            elif value.raw is not None and key == "tracepoints":
                warn_unless_number(value, must_be=True)


def _topology(contents: Contents, fields: dict[str, DocValue]) -> None:
    given = [fields[key] for key in ("cpus", "packages", "threads") if key in fields]
    if not given:
        return
    cpus = cpu_list(fields["cpus"]) if "cpus" in fields else cpufiles.cpus_in(contents, f"{CPUS}/present")
    if not cpus or (len(cpus) == 1 and cpus[0]):
        given[0].refuse(f"expected the list of CPUs in `cpus`, such as 0-{cpus[0] - 1 if cpus else 7}")
    packages, threads = (fields[key].parsed(_count) if key in fields else 1 for key in ("packages", "threads"))
    with given[-1].blamed():
        cpufiles.set_topology(contents, cpus, packages, threads)


def _count(text: str) -> int:
    if not 0 < parse_number(text) <= limits.CPUS:
        raise ValueError(f"expected a number in 1..{limits.CPUS}")
    return parse_number(text)


def _warn_of_stale_masks(contents: Contents, cpus: DocValue) -> None:
    """The PMUs of the base keep their masks when `cpus` shrinks the machine."""
    present = set(cpu_list(cpus))
    masks = [path for path in contents if path.startswith(DEVICES) and path.endswith(("/cpus", "/cpumask"))]
    stale = {path: named for path in masks if not present.issuperset(named := cpufiles.cpus_in(contents, path))}
    names = folded(path.split("/")[-2] for path in stale)
    warn_of_unknown_cpus(cpus, {cpu for named in stale.values() for cpu in named}, present, f"the mask of {names} ")


def _ids_by_cpu(contents: Contents, section: DocValue) -> None:
    present, seen = set(cpufiles.present_cpus(contents)), set[int]()
    for text, value in section.entries():
        with value.blamed():
            cpus = parse_cpus(text)
            cpufiles.set_cpuid(contents, value.text(numbers=False), cpus)
        warn_of_unknown_cpus(value, cpus, present)
        if again := seen.intersection(cpus):
            value.warn(f"replaces the id given above for CPUs {format_cpus(again)}")
        seen.update(cpus)
    online = cpufiles.cpus_in(contents, f"{CPUS}/online")
    if lacking := [cpu for cpu in online if MIDR.format(cpu) not in contents]:
        section.warn(f"gives CPUs {format_cpus(lacking)} no id")


def _identity(contents: Contents, fields: dict[str, DocValue]) -> None:
    cpuid = fields.get("cpuid")
    if cpuid and isinstance(cpuid.raw, Mapping):
        _ids_by_cpu(contents, cpuid)
    elif cpuid:
        with cpuid.blamed():
            cpufiles.set_cpuid(contents, cpuid.text(numbers=False))
    if value := fields.get("arch"):
        arch = _ARCH_NAMES.get(value.text().lower(), value.text().lower())
        implied = cpufiles.text_of(contents, f"{SYSCTL}/arch")
        if cpuid and arch_family(arch) != arch_family(implied):
            value.refuse(f"the cpuid is one of {implied}, not of {arch}")
        if arch_family(arch) not in map(arch_family, _ARCHES) and (hint := did_you_mean(near_names(arch, _ARCHES, 1))):
            value.warn(f"no event table is for {arch[:40]}{hint}")
        cpufiles.set_arch(contents, arch)
    if "hypervisor" in fields:
        cpufiles.set_hypervisor(contents, fields["hypervisor"].flag())


def _sysctl_path(name: str) -> str:
    return f"{SYSCTL}/{name.lower().removeprefix('kernel.')}"


def _warn_of_sysctl(name: str, value: DocValue) -> None:
    warn_unless_number(value, must_be=name in _SYSCTLS and name != "osrelease")
    if name == "osrelease" and not re.match(r"[0-9]+\.[0-9]", value.text()):
        value.warn(f"expected a release such as 6.1.0, not '{value.text()[:40]}'")
    meant = [known for known in _SYSCTLS if known.endswith("_" + name)] or one_typo_away(name, _SYSCTLS)
    if name not in _SYSCTLS and meant:
        value.warn(f"the kernel has no such setting{did_you_mean(meant)}")


def _tracepoint_path(name: str) -> str:
    if not re.fullmatch(r"[\w\-]+:[\w\-]+", name):
        raise ValueError("expected a name such as sched:sched_switch")
    return f"{TRACEFS[0]}/events/{name.replace(':', '/')}/id"


def _set_file(contents: Contents, path: str, value: DocValue) -> None:
    if problem := path_problem(path):
        raise ValueError(problem)
    if value.raw is not None:
        contents[path] = value.text().rstrip("\n").encode(errors="replace")
        return
    (folder, _, name), before = path.rpartition("/"), len(contents)
    cpufiles.drop(contents, folder, [name])
    if len(contents) < before:
        warn_if_blank(value)
    else:
        inside = {old[len(folder) + 1 :].partition("/")[0] for old in contents if old.startswith(folder + "/")}
        value.warn(f"removes nothing, as the machine has no {path}{did_you_mean(near_names(name, inside, 1))}")
