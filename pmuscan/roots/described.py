"""A machine described in YAML or a dict, as files. docs/machines.md has the keys."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping

from pmuscan import limits
from pmuscan.abi.cpuids import arch_family
from pmuscan.abi.cpulist import parse_cpus
from pmuscan.abi.terms import parse_number
from pmuscan.fileio.schema import Value
from pmuscan.roots import cpufiles
from pmuscan.roots.capture import Contents
from pmuscan.roots.paths import CPUS, DEVICES, FIXED_TYPES, SYSCTL, TRACEFS, path_problem
from pmuscan.roots.pmufiles import apply_pmus

FORMAT = 1
KEYS = (
    "version", "description", "extends", "arch", "cpuid", "cpus", "packages", "threads", "offline", "hypervisor",
    "sysctl", "pmus", "tracepoints", "files",
)  # fmt: skip


def describe(document: Value, load_base: Callable[[Value], Contents]) -> Contents:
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
    if "offline" in fields:
        with _blaming(fields["offline"]):
            cpufiles.take_offline(contents, parse_cpus(fields["offline"].text()))
    for key, path_of in (("sysctl", _sysctl_path), ("tracepoints", _tracepoint_path), ("files", str)):
        for name, value in fields[key].entries() if key in fields else ():
            with _blaming(value):
                _set_file(contents, path_of(name), value)
    return contents


@contextlib.contextmanager
def _blaming(value: Value) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        value.refuse(str(error))


def _topology(contents: Contents, fields: dict[str, Value]) -> None:
    given = [fields[key] for key in ("cpus", "packages", "threads") if key in fields]
    if not given:
        return
    cpus = fields["cpus"].parsed(parse_cpus) if "cpus" in fields else cpufiles.cpus_in(contents, f"{CPUS}/present")
    if not cpus or (len(cpus) == 1 and cpus[0]):
        given[0].refuse(f"expected the list of CPUs in `cpus`, such as 0-{cpus[0] - 1 if cpus else 7}")
    packages, threads = (fields[key].parsed(_count) if key in fields else 1 for key in ("packages", "threads"))
    with _blaming(given[-1]):
        cpufiles.set_topology(contents, cpus, packages, threads)


def _count(text: str) -> int:
    if not 0 < parse_number(text) <= limits.CPUS:
        raise ValueError(f"expected a number in 1..{limits.CPUS}")
    return parse_number(text)


def _identity(contents: Contents, fields: dict[str, Value]) -> None:
    if cpuid := fields.get("cpuid"):
        per_cpu = isinstance(cpuid.raw, Mapping)
        for cpus, value in cpuid.entries() if per_cpu else [("", cpuid)]:
            with _blaming(value):
                cpufiles.set_cpuid(contents, value.text(numbers=False), parse_cpus(cpus) if per_cpu else None)
    if arch := fields.get("arch"):
        implied = cpufiles.text_of(contents, f"{SYSCTL}/arch")
        if cpuid and arch_family(arch.text()) != arch_family(implied):
            arch.refuse(f"the cpuid is one of {implied}, not of {arch.text()}")
        contents[f"{SYSCTL}/arch"] = {"arm64": "aarch64", "amd64": "x86_64"}.get(arch.text(), arch.text()).encode()
    if "hypervisor" in fields:
        cpufiles.set_hypervisor(contents, fields["hypervisor"].flag())


def _sysctl_path(name: str) -> str:
    return f"{SYSCTL}/{name.removeprefix('kernel.')}"


def _tracepoint_path(name: str) -> str:
    if not re.fullmatch(r"[\w\-]+:[\w\-]+", name):
        raise ValueError("expected a name such as sched:sched_switch")
    return f"{TRACEFS[0]}/events/{name.replace(':', '/')}/id"


def _set_file(contents: Contents, path: str, value: Value) -> None:
    if problem := path_problem(path):
        raise ValueError(problem)
    if value.raw is None:
        folder, _, name = path.rpartition("/")
        cpufiles.drop(contents, folder, [name])
    else:
        contents[path] = value.text().rstrip("\n").encode(errors="replace")
