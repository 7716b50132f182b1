"""What the kernel's refusal of an event means here (perf_event_open(2), ERRORS), and its remedy."""

import contextlib
import errno
import os
import sys
from typing import NamedTuple

from pmuscan.abi.attr import SOFTWARE, Attr
from pmuscan.abi.cpulist import parse_cpus
from pmuscan.errors import CountError
from pmuscan.live.groups import KernelGroup, MemberRefused, user_mode
from pmuscan.live.trial import refusal_of
from pmuscan.roots.paths import SYSCTL
from pmuscan.spec.event import Event
from pmuscan.sysfs.cpus import parse_fields
from pmuscan.sysfs.hardware import Hardware

_CAP_SYS_ADMIN, _CAP_PERFMON = 21, 38
_SECCOMP_FILTER = "2"


class Rights(NamedTuple):
    """The settings of the machine, and of this process, that decide what may be counted."""

    paranoid: int | None
    privileged: bool
    seccomp: bool
    allowed_cpus: tuple[int, ...] | None
    sys_admin: bool = False  # of the two capabilities that make it privileged, it has the greater

    @property
    def is_locked_down(self) -> bool:
        """Debian's and Ubuntu's levels above 2 yield only to CAP_SYS_ADMIN."""
        return (self.paranoid or 0) > 2 and not self.sys_admin


def read_rights(hardware: Hardware) -> Rights:
    reader = hardware.reader
    status = parse_fields(reader.text("proc/self/status") or "")
    held = 0
    # Capabilities count only in the first user namespace, which maps every id to itself.
    if (reader.text("proc/self/uid_map") or "").split() in ([], ["0", "0", "4294967295"]):
        with contextlib.suppress(KeyError, ValueError):
            held = int(status["capeff"], 16)
    return Rights(
        reader.value(f"{SYSCTL}/perf_event_paranoid", int),
        bool(held & (1 << _CAP_SYS_ADMIN | 1 << _CAP_PERFMON)),
        status.get("seccomp") == _SECCOMP_FILTER,
        _allowed_cpus(hardware, status),
        bool(held & 1 << _CAP_SYS_ADMIN),
    )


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

_ANY_USERS_EVENT = Attr(SOFTWARE, exclude_kernel=True, byte_order=sys.byteorder)  # cpu-clock:u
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


def errno_name(number: int) -> str:
    return errno.errorcode.get(number, str(number))


def meaning(number: int, event: Event, rights: Rights, *, per_cpu: bool) -> tuple[str, str]:
    """The cause of an errno, and its remedy. `per_cpu` says that the event was opened for a whole CPU."""
    if number in (errno.EPERM, errno.ENOSYS) and rights.seccomp:
        return "the call is refused, most likely by this process's seccomp filter", SECCOMP_REMEDY
    if number not in (errno.EACCES, errno.EPERM):
        return _MEANINGS.get(number, (os.strerror(number), "see `dmesg` for what the driver says"))
    level = rights.paranoid
    # Without the distributions' patch, such a level is 2 by another name.
    if rights.is_locked_down and refusal_of([_ANY_USERS_EVENT]):
        return f"perf_event_paranoid is {level}, which forbids all counting without CAP_SYS_ADMIN", ADMIN_REMEDY
    if not rights.privileged and level is not None:
        setting = f"perf_event_paranoid is {level}"
        if level > 0 and per_cpu:
            what = "an uncore event" if event.pmu and event.pmu.kind == "uncore" else "counting whole CPUs"
            return f"{setting}, and {what} needs 0 or less", PRIVILEGE_REMEDY
        if level > 1 and not event.attr.exclude_kernel and not refusal_of([user_mode(event.attr)]):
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
    rights, per_cpu = read_rights(hardware), not group.follows_tasks
    cause, remedy = meaning(refusal.number, event, rights, per_cpu=per_cpu)
    # The fallback to user mode failed too. Unless the event does not exist, what made it needed is the first cause.
    if group.is_narrowed(event) and refusal.number in (errno.EINVAL, errno.EOPNOTSUPP):
        first, remedy = meaning(errno.EACCES, event, rights, per_cpu=per_cpu)
        return CountError(f"{first}, and its driver does not take it in user mode alone", remedy, "EACCES")
    return CountError(cause, remedy, code)


def of_event(name: str, error: CountError) -> CountError:
    return CountError(f"{name} cannot be counted: {error.cause}", error.remedy, error.errno)
