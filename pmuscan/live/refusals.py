"""The kernel's refusal of an event, with the cause and remedy that `doctor` gives."""

from __future__ import annotations

import errno

from pmuscan.errors import CountError
from pmuscan.live.groups import KernelGroup, MemberRefused
from pmuscan.sysfs.hardware import Hardware


def explained(hardware: Hardware, group: KernelGroup, refusal: MemberRefused, task: int = 0) -> CountError:
    """`task` is another process's thread, where that is what was refused."""
    from pmuscan.live.conditions import read_conditions
    from pmuscan.live.probe import errno_name, meaning

    event = group.events[min(refusal.member, len(group.events) - 1)]
    code = errno_name(refusal.number)
    if task > 0 and refusal.number in (errno.EACCES, errno.EPERM):  # on our own thread it was allowed
        cause = f"the task {task} cannot be counted: it is another user's, or this process may not trace it"
        return CountError(cause, "run as its owner, as root, or with CAP_PERFMON", code)
    cause, remedy = meaning(refusal.number, event, read_conditions(hardware), per_cpu=not group.follows_tasks)
    return CountError(cause, remedy, code)


def of_event(name: str, error: CountError) -> CountError:
    return CountError(f"{name} cannot be counted: {error.cause}", error.remedy, error.errno)
