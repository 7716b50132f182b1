"""The kernel's refusal of an event, with the cause and remedy that `doctor` gives."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from pmuscan.abi.attr import SOFTWARE, Attr
from pmuscan.abi.cpulist import parse_cpus
from pmuscan.abi.pmunames import folded
from pmuscan.errors import CountError
from pmuscan.live.doctor import Finding
from pmuscan.live.groups import KernelGroup, MemberRefused, close_group, open_group
from pmuscan.roots.paths import SYSCTL
from pmuscan.spec.event import Event
from pmuscan.spec.groups import groups_of
from pmuscan.sysfs.cpus import parse_fields
from pmuscan.sysfs.hardware import Hardware

_CAP_SYS_ADMIN, _CAP_PERFMON = 21, 38
_SECCOMP_FILTER = "2"


class Conditions(NamedTuple):
    paranoid: int | None
    privileged: bool | None  # None where the root tells of no process
    seccomp: bool
    nmi_watchdog: bool
    hypervisor: bool
    allowed_cpus: tuple[int, ...] | None
    sys_admin: bool = False  # of the two capabilities that make it privileged, it has the greater
    wsl: bool = False

    @property
    def is_locked_down(self) -> bool:
        """Debian's and Ubuntu's levels above 2 yield only to CAP_SYS_ADMIN."""
        return (self.paranoid or 0) > 2 and not self.sys_admin


def read_conditions(hardware: Hardware) -> Conditions:
    reader = hardware.reader
    status = parse_fields(reader.text("proc/self/status") or "")
    capabilities = _capabilities(hardware, status)
    wsl = "microsoft" in (hardware.kernel_release or "").lower()
    return Conditions(
        reader.value(f"{SYSCTL}/perf_event_paranoid", _parse_level),
        None if capabilities is None else bool(capabilities & (1 << _CAP_SYS_ADMIN | 1 << _CAP_PERFMON)),
        status.get("seccomp") == _SECCOMP_FILTER,
        reader.text(f"{SYSCTL}/nmi_watchdog") == "1",
        "hypervisor" in hardware.cpus.info.get("flags", "").split() or bool(reader.text("sys/hypervisor/type")),
        _allowed_cpus(hardware, status),
        bool((capabilities or 0) & 1 << _CAP_SYS_ADMIN),
        wsl,
    )


def _capabilities(hardware: Hardware, status: dict[str, str]) -> int | None:
    try:
        effective = int(status["capeff"], 16)
    except (KeyError, ValueError):
        return None
    # Capabilities count only in the first user namespace, which maps every id to itself.
    mapping = hardware.reader.text("proc/self/uid_map")
    return effective if not mapping or mapping.split() == ["0", "0", "4294967295"] else 0


def _parse_level(text: str) -> int:
    if not text.removeprefix("-").isdecimal() or len(text) > 10:
        raise ValueError(f"expected a whole number, not '{text[:40]}'")
    return int(text)


def _allowed_cpus(hardware: Hardware, status: dict[str, str]) -> tuple[int, ...] | None:
    if hardware.root.live:
        return tuple(sorted(os.sched_getaffinity(0)))
    try:
        return parse_cpus(status["cpus_allowed_list"])
    except (KeyError, ValueError):
        return None


PRIVILEGE_REMEDY = "run as root or with CAP_PERFMON, or lower the level with sysctl kernel.perf_event_paranoid"
ADMIN_REMEDY = (
    "run as root or with CAP_SYS_ADMIN (CAP_PERFMON is not enough), or set sysctl kernel.perf_event_paranoid=2"
)
SECCOMP_REMEDY = "allow perf_event_open in the seccomp profile (Docker: --cap-add PERFMON)"

_TRIAL_PERIOD = 1 << 20
_ANY_USERS_EVENT = Event("cpu-clock:u", None, None, Attr(SOFTWARE, exclude_kernel=True, byte_order=sys.byteorder))
_MEANINGS = {
    errno.ENOENT: ("the PMU does not support this event", "`pmuscan search` finds the PMU's own name for it, if any"),
    errno.ENODEV: ("the CPU lacks a feature that the event needs, or is offline", "drop p or branch_type, if given"),
    errno.ENXIO: ("the CPU has no register that the event needs; a guest often lacks them", "count on the host"),
    errno.EOPNOTSUPP: ("the hardware cannot sample or filter as asked", "drop p, period or the mode modifiers"),
    errno.EINVAL: (
        "the driver rejects the attr: a bit, a modifier, or a group too large for its counters",
        "try it without modifiers and outside any group; `pmuscan show` has the PMU's fields",
    ),
    errno.EBUSY: ("another user holds the PMU exclusively", "stop the other profiler"),
    errno.ENOSPC: ("every breakpoint register is in use", "close other debuggers, or ask for fewer"),
    errno.E2BIG: ("this kernel is older than a field that the attr uses", "drop the config3 or config4 terms"),
    errno.EMFILE: ("this process may open no more files", "raise the limit with ulimit -n"),
    errno.ENOSYS: ("the kernel has no perf_event_open, or a sandbox hides it", "use a kernel with CONFIG_PERF_EVENTS"),
}


def probe(spec: str, events: Sequence[Event], conditions: Conditions) -> list[Finding]:
    """One finding for each distinct outcome."""
    how = ", given a period," if any(event.needs_period for event in events) else ""
    outcomes: dict[tuple[int, str, str], list[str]] = {}
    for group in groups_of(events):
        number, event = try_group(group.events)
        cause, remedy = meaning(number, event, conditions, per_cpu=is_per_cpu(event)) if number else ("", "")
        outcomes.setdefault((number, cause, remedy), []).append(event.pmu.name if event.pmu else "the kernel")
    return [
        Finding("spec", "error", f"{folded(pmus)}: {cause}", remedy, spec, errno_name(number))
        if number
        else Finding("spec", "ok", f"perf_event_open accepted it{how} on {folded(pmus)}", spec=spec)
        for (number, cause, remedy), pmus in outcomes.items()
    ]


def errno_name(number: int) -> str:
    return errno.errorcode.get(number, str(number))


def is_per_cpu(event: Event) -> bool:
    return event.pmu is not None and event.pmu.kind == "uncore"


def try_group(group: Sequence[Event]) -> tuple[int, Event]:
    """The errno and the event that got it, or 0 and the leader. An event that only samples is given a period."""
    per_cpu = next(filter(is_per_cpu, group), None)
    if offline := next((event for event in group if event.cpus == ()), None):
        return errno.ENODEV, offline
    pid, cpu = (-1, (per_cpu.cpus or (0,))[0]) if per_cpu else (0, -1)
    attrs = (event.attr._replace(sample_period=_TRIAL_PERIOD) if event.needs_period else event.attr for event in group)
    try:
        close_group(open_group(list(map(bytes, attrs)), pid, cpu))
    except MemberRefused as refusal:
        return refusal.number, group[refusal.member]
    return 0, group[0]


def in_user_mode(event: Event) -> Event:
    return event._replace(attr=event.attr._replace(exclude_kernel=True, exclude_hv=True))


def meaning(number: int, event: Event, conditions: Conditions, *, per_cpu: bool) -> tuple[str, str]:
    """The cause of an errno, and its remedy. `per_cpu` says that the event was opened for a whole CPU."""
    if number in (errno.EPERM, errno.ENOSYS) and conditions.seccomp:
        return "the call is refused, most likely by this process's seccomp filter", SECCOMP_REMEDY
    if number not in (errno.EACCES, errno.EPERM):
        return _MEANINGS.get(number, (os.strerror(number), "see `dmesg` for what the driver says"))
    level = conditions.paranoid
    # Without the distributions' patch, such a level is 2 by another name.
    if conditions.is_locked_down and try_group([_ANY_USERS_EVENT])[0]:
        return f"perf_event_paranoid is {level}, which forbids all counting without CAP_SYS_ADMIN", ADMIN_REMEDY
    if not conditions.privileged and level is not None:
        setting = f"perf_event_paranoid is {level}"
        if level > 0 and per_cpu:
            what = "an uncore event" if is_per_cpu(event) else "counting whole CPUs"
            return f"{setting}, and {what} needs 0 or less", PRIVILEGE_REMEDY
        if level > 1 and not event.attr.exclude_kernel and try_group([in_user_mode(event)])[0] == 0:
            return f"{setting}, which forbids counting in the kernel", f"add :u, which works; or {PRIVILEGE_REMEDY}"
        if level > 1:
            return f"{setting}, which forbids this without privilege", PRIVILEGE_REMEDY
    cause = "permission is denied: the event needs more privilege, or lockdown or a security module forbids it"
    return cause, "run as root; see `dmesg` and the audit log for SELinux or AppArmor"


def explained(hardware: Hardware, group: KernelGroup, refusal: MemberRefused, task: int = 0) -> CountError:
    """`task` is another process's thread, where that is what was refused."""
    event = group.events[min(refusal.member, len(group.events) - 1)]
    code = errno_name(refusal.number)
    if task > 0 and refusal.number in (errno.EACCES, errno.EPERM):  # on our own thread it was allowed
        cause = f"the task {task} cannot be counted: it is another user's, or this process may not trace it"
        return CountError(cause, "run as its owner, as root, or with CAP_PERFMON", code)
    cause, remedy = meaning(refusal.number, event, read_conditions(hardware), per_cpu=not group.follows_tasks)
    return CountError(cause, remedy, code)


def of_event(name: str, error: CountError) -> CountError:
    return CountError(f"{name} cannot be counted: {error.cause}", error.remedy, error.errno)
